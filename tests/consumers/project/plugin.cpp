// plugin.cpp: a library that uses gort, for a host that does not. The test builds two from this file.

#include <unistd.h>

#include <gort/goroutine.hpp>

extern "C" {

/// Leaves a goroutine in this library's code, which copies a byte from one descriptor to the other.
void start_relay(int from, int to) {
    gort::go([from, to] {
        char byte = 0;
        if (read(from, &byte, 1) != 1) return;
        gort::yield();
        [[maybe_unused]] const auto written = write(to, &byte, 1);
    });
}

int count_goroutines() {
    return static_cast<int>(gort::num_goroutines());
}
}
