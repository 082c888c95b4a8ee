// pipeline.cpp: stages that work at once and keep their order, and an error that reaches the caller.
#include <gort/gort.hpp>

#include <iostream>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

int parse(const std::string& text) {
    if (text.find_first_not_of("0123456789") != std::string::npos) throw std::runtime_error("not a number: " + text);
    return std::stoi(text);
}

int sum_of_squares(const std::vector<std::string>& texts) {
    gort::group stages;
    const auto numbers = gort::transform(stages, gort::generate(stages, texts), parse);
    const auto squares = gort::transform(stages, numbers, [](int number) { return number * number; }, 4);

    int sum = 0;
    for (const int square : squares) sum += square;
    stages.wait();  // Throws unless the sum is whole.
    return sum;
}

}  // namespace

int main() {
    try {
        std::cout << "sum of squares: " << sum_of_squares({"3", "4", "5"}) << '\n';
        sum_of_squares({"3", "four", "5"});
    } catch (const std::runtime_error& error) {
        std::cout << "failed: " << error.what() << '\n';
    }
}
