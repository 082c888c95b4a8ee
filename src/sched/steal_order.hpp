// steal_order.hpp: a random order in which to visit each P once.
#pragma once

#include <cstdint>
#include <numeric>

#include "os/fast_random.hpp"

namespace gort::detail {

/// From a random start, in strides that share no factor with the count.
class steal_order {
public:
    steal_order(std::uint32_t count, fast_random& random) noexcept
        : count_(count), position_(random.below(count)), stride_(random.below(count) + 1) {
        while (std::gcd(stride_, count) != 1) --stride_;
    }

    /// Any `count` calls in a row give each number below `count` once.
    std::uint32_t next() noexcept {
        position_ += stride_;
        if (position_ >= count_) position_ -= count_;
        return position_;
    }

private:
    std::uint32_t count_;
    std::uint32_t position_;
    std::uint32_t stride_;
};

}  // namespace gort::detail
