// error: transform's function cannot be called
#include <gort/patterns.hpp>

int main() {
    const auto output = gort::transform(gort::background(), gort::chan<int>(), [](const char* text) { return text; });
}
