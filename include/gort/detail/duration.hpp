// duration.hpp: turns the standard's durations and time points into the runtime's nanoseconds, saturating.
#pragma once

#include <chrono>
#include <cstdint>
#include <limits>
#include <ratio>

namespace gort {

using time_point = std::chrono::steady_clock::time_point;

namespace detail {

/// A length of time, or a reading of the monotonic clock.
using nanoseconds = std::int64_t;

/// A deadline that is never reached.
inline constexpr nanoseconds never = std::numeric_limits<nanoseconds>::max();

/// Rounds up, so that no wait is shorter than asked. Negative lengths and NaN give 0; huge ones give `never`.
template <class Rep, class Period>
constexpr nanoseconds to_nanoseconds(std::chrono::duration<Rep, Period> length) noexcept {
    if (!(length.count() > 0)) return 0;
    using scale = std::ratio_divide<Period, std::nano>;
    if constexpr (std::is_integral_v<Rep> && scale::den == 1) {
        nanoseconds product = 0;
        return __builtin_mul_overflow(length.count(), scale::num, &product) ? never : product;
    } else {
        const long double exact = std::chrono::duration<long double, std::nano>(length).count();
        if (exact >= static_cast<long double>(never)) return never;
        const auto whole = static_cast<nanoseconds>(exact);
        return static_cast<long double>(whole) < exact ? whole + 1 : whole;
    }
}

template <class Duration>
constexpr nanoseconds to_nanoseconds(std::chrono::time_point<std::chrono::steady_clock, Duration> point) noexcept {
    return to_nanoseconds(point.time_since_epoch());
}

constexpr time_point to_time_point(nanoseconds reading) noexcept {
    return time_point(std::chrono::nanoseconds(reading));
}

/// `start + length`, or `never` where that overflows. `length` is not negative.
constexpr nanoseconds later_by(nanoseconds start, nanoseconds length) noexcept {
    nanoseconds sum = 0;
    return __builtin_add_overflow(start, length, &sum) ? never : sum;
}

}  // namespace detail
}  // namespace gort
