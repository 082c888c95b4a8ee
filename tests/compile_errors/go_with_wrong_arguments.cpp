// error: cannot be called with these arguments
#include <gort/goroutine.hpp>

int main() {
    gort::go([](int /*number*/) {}, "text");
}
