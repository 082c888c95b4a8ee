// deeds.hpp: what the soak's actors do besides the ordinary deeds. Each leaves nothing behind.
#pragma once

#include <vector>

#include "soak/actor.hpp"

namespace gort::test {

std::vector<deed> synchronisation_deeds();
std::vector<deed> runtime_deeds();
std::vector<deed> coroutine_deeds();
/// These hold their servers, which stop with the last copy.
std::vector<deed> network_deeds();

/// 0 + 1 + ... + (count - 1).
constexpr std::size_t sum_below(std::size_t count) {
    return count * (count - 1) / 2;
}

}  // namespace gort::test
