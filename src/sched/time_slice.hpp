// time_slice.hpp: how long a goroutine may run while others wait.
#pragma once

#include "os/clock.hpp"
#include "os/kernel_thread.hpp"

namespace gort::detail {

/// Constant once the runtime has started.
inline constinit nanoseconds time_slice = 10 * millisecond;

/// For stress tests, before the runtime starts. Alarms then go by the wall clock, since a kernel tick is far longer
/// than such a slice, and so they may fail a sleep with EINTR.
inline void shorten_time_slice(nanoseconds slice) noexcept {
    time_slice = slice;
    kernel_thread::alarm_clock = CLOCK_MONOTONIC;
}

}  // namespace gort::detail
