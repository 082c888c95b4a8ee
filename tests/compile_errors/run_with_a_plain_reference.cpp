// error: pass references with std::ref
#include <gort/future.hpp>

int main() {
    int total = 0;
    return gort::run([](int& sum) { return sum; }, total);
}
