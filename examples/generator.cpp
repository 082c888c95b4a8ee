// generator.cpp: an endless producer, of which the reader takes only what it needs.
#include <gort/gort.hpp>

#include <cstdint>
#include <iostream>
#include <ranges>
#include <utility>

int main() {
    gort::group stages;  // Its destructor ends the producer.
    const auto fibonacci = gort::produce<std::uint64_t>(stages, [](const gort::send_chan<std::uint64_t>& out) {
        for (std::uint64_t current = 0, next = 1;; current = std::exchange(next, current + next)) out.send(current);
    });

    for (const std::uint64_t number : fibonacci | std::views::take(10)) std::cout << number << ' ';
    std::cout << "and so on\n";
}
