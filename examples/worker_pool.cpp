// worker_pool.cpp: a few workers, a bounded queue, and a future for each job.
#include <gort/gort.hpp>

#include <iostream>
#include <stdexcept>
#include <utility>
#include <vector>

namespace {

int collatz_steps(long number) {
    if (number < 1) throw std::domain_error("never reaches 1");
    int steps = 0;
    for (; number != 1; ++steps) number = number % 2 == 0 ? number / 2 : 3 * number + 1;
    return steps;
}

}  // namespace

int main() {
    gort::worker_pool pool(2, 8);
    std::vector<std::pair<long, gort::future<int>>> jobs;
    for (const long number : {6, 27, 0, 97}) jobs.emplace_back(number, pool.submit(collatz_steps, number));

    for (auto& [number, result] : jobs) {
        try {
            const int steps = result.get();
            std::cout << number << " takes " << steps << " steps\n";
        } catch (const std::domain_error& error) {
            std::cout << number << ' ' << error.what() << '\n';
        }
    }
}
