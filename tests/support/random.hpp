// random.hpp: random numbers that a failed test can be given again.
#pragma once

#include <random>

namespace gort::test {

/// A generator seeded from GORT_TEST_SEED, or with 1 where that is unset. Prints the seed.
std::mt19937_64 seeded_random();

}  // namespace gort::test
