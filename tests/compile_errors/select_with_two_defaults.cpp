// error: at most one otherwise
#include <gort/select.hpp>

int main() {
    gort::select(gort::otherwise(), gort::otherwise());
}
