// A program that is built with a sanitizer, and linked to a gort that is not.
#include <gort/future.hpp>

int main() {
    return gort::run([] { return 0; });
}
