// single_producer_queue.cpp: a buffered channel from one plain thread to one goroutine.
#include <gort/gort.hpp>

#include <iostream>
#include <memory>
#include <thread>

int main() {
    constexpr int count = 100'000;
    const gort::chan<std::unique_ptr<int>> queue(256);  // A full queue holds the producer back.

    const std::jthread producer([&] {
        for (int sample = 0; sample < count; ++sample) queue.send(std::make_unique<int>(sample));
        queue.close();
    });

    gort::run([&] {
        int received = 0;
        bool is_ordered = true;
        for (const auto& sample : queue) is_ordered &= *sample == received++;
        std::cout << "received " << received << " samples, " << (is_ordered ? "in order\n" : "out of order\n");
    });
}
