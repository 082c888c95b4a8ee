#include "support/random.hpp"

#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <string>

namespace gort::test {

std::mt19937_64 seeded_random() {
    const char* chosen = std::getenv("GORT_TEST_SEED");
    const std::uint64_t seed = chosen != nullptr ? std::stoull(chosen) : 1;
    std::cout << "GORT_TEST_SEED=" << seed << '\n' << std::flush;
    return std::mt19937_64(seed);
}

}  // namespace gort::test
