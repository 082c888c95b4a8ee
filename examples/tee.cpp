// tee.cpp: two readers that each see every value.
#include <gort/gort.hpp>

#include <algorithm>
#include <iostream>

int main() {
    int sum = 0;
    int highest = 0;

    gort::group stages;
    const auto copies = gort::tee(stages, gort::generate(stages, {3, 1, 4, 1, 5, 9, 2, 6}), 2);
    stages.go([&sum, readings = copies[0]] {
        for (const int reading : readings) sum += reading;
    });
    stages.go([&highest, readings = copies[1]] {
        for (const int reading : readings) highest = std::max(highest, reading);
    });
    stages.wait();

    std::cout << "sum " << sum << ", highest " << highest << '\n';
}
