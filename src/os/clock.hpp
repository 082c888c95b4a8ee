// clock.hpp: the kernel's clocks, in nanoseconds.
#pragma once

#include <ctime>

#include <gort/detail/duration.hpp>

namespace gort::detail {

inline constexpr nanoseconds microsecond = 1000;
inline constexpr nanoseconds millisecond = 1000 * microsecond;
inline constexpr nanoseconds second = 1000 * millisecond;

/// 0 if the clock is gone, as that of an ended thread is.
inline nanoseconds read_clock(clockid_t clock) noexcept {
    timespec reading{};
    clock_gettime(clock, &reading);
    return reading.tv_sec * second + reading.tv_nsec;
}

/// The clock behind std::chrono::steady_clock.
inline nanoseconds monotonic_now() noexcept {
    return read_clock(CLOCK_MONOTONIC);
}

constexpr timespec to_timespec(nanoseconds time) noexcept {
    return {.tv_sec = time / second, .tv_nsec = time % second};
}

}  // namespace gort::detail
