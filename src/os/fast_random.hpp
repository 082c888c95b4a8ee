// fast_random.hpp: random numbers for scheduling choices, at about a nanosecond each.
#pragma once

#include <cstdint>

namespace gort::detail {

/// A counter passed through one wide multiplication.
class fast_random {
public:
    explicit constexpr fast_random(std::uint64_t seed = 0) noexcept : counter_(seed * 0xd1b5'4a32'd192'ed03) {}

    /// Uniform in [0, bound).
    std::uint32_t below(std::uint32_t bound) noexcept {
        counter_ += 0xa076'1d64'78bd'642f;
        const __uint128_t product = static_cast<__uint128_t>(counter_) * (counter_ ^ 0xe703'7ed1'a0b4'28db);
        const auto mixed = static_cast<std::uint32_t>(product ^ (product >> 64));
        return static_cast<std::uint32_t>((std::uint64_t{mixed} * bound) >> 32);
    }

private:
    std::uint64_t counter_;
};

}  // namespace gort::detail
