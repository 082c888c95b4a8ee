// error: select takes cases made by
#include <gort/select.hpp>

int main() {
    gort::select(gort::chan<int>(), gort::otherwise());
}
