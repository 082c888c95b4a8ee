// error: a channel carries objects or void
#include <gort/chan.hpp>

int main() {
    const gort::chan<int&> references;
}
