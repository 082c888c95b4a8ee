// time_limits.hpp: the standard's durations and time points as the limits of a wait.
#pragma once

#include <chrono>
#include <type_traits>

#include <gort/detail/wait.hpp>

namespace gort::detail {

template <class Rep, class Period>
constexpr wait_limits limits_for(const std::chrono::duration<Rep, Period>& length) noexcept {
    return wait_limits::after(to_nanoseconds(length));
}

/// A clock other than `steady_clock` is read once, so setting it later does not move the limit.
template <class Clock, class Duration>
wait_limits limits_until(const std::chrono::time_point<Clock, Duration>& point) {
    if constexpr (std::is_same_v<Clock, std::chrono::steady_clock>) {
        return wait_limits::until(to_nanoseconds(point));
    } else {
        using wide = std::chrono::duration<long double, std::nano>;  // Holds any clock's min() and max().
        return limits_for(wide(point.time_since_epoch()) - wide(Clock::now().time_since_epoch()));
    }
}

}  // namespace gort::detail
