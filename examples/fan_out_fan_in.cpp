// fan_out_fan_in.cpp: shares work among several stages and gathers their results, in any order.
#include <gort/gort.hpp>

#include <iostream>
#include <ranges>
#include <vector>

namespace {

bool is_prime(int number) {
    for (int divisor = 2; divisor * divisor <= number; ++divisor) {
        if (number % divisor == 0) return false;
    }
    return true;
}

}  // namespace

int main() {
    constexpr int limit = 10'000;
    gort::group stages;
    const auto candidates = gort::generate(stages, std::views::iota(2, limit));

    std::vector<gort::recv_chan<int>> findings;
    for (const auto& share : gort::fan_out(stages, candidates, 4)) {
        findings.push_back(gort::produce<int>(stages, [share](const gort::send_chan<int>& primes) {
            for (const int number : share | std::views::filter(is_prime)) primes.send(number);
        }));
    }

    const auto count = std::ranges::distance(gort::merge(stages, findings));
    stages.wait();
    std::cout << count << " primes below " << limit << '\n';
}
