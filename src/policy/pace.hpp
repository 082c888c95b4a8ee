// pace.hpp: what follows from a P's grain, the recent time between its switches.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "policy/tuning.hpp"

namespace gort::detail {

/// The grain after `elapsed` has gone on `goroutines` runs.
constexpr nanoseconds updated_grain(nanoseconds grain, nanoseconds elapsed, nanoseconds goroutines) noexcept {
    return goroutines > 0 ? (grain + elapsed / goroutines) / 2 : grain;
}

/// Whether a P's work is too heavy for it to serve timers and I/O in between.
class heavy_work_detector {
public:
    /// `run` is the mean length of the runs since the last call. Short ones between long ones keep the grain low, as
    /// where a spawner feeds the tasks. One long run alone may be the kernel's doing.
    bool observe(nanoseconds now, nanoseconds grain, nanoseconds run) noexcept {
        const bool recurs =
            run >= tuning::longest_urgent_run && now - std::exchange(long_run_at_, now) < tuning::heavy_work_memory;
        return recurs || grain >= tuning::heavy_grain;
    }

private:
    nanoseconds long_run_at_ = 0;
};

/// Switches take no clock reading, so a P counts them to know when its next housekeeping is due.
constexpr int switches_until_housekeeping(nanoseconds grain) noexcept {
    if (grain * tuning::most_switches_between_housekeeping <= tuning::housekeeping_interval) {
        return tuning::most_switches_between_housekeeping;
    }
    return static_cast<int>(std::max<nanoseconds>(tuning::housekeeping_interval / grain, 1));
}

/// A busy P can poll only between goroutines. Where those are long it polls sooner, or an event would wait for two.
constexpr nanoseconds poll_interval(nanoseconds grain) noexcept {
    return grain >= tuning::medium_grain ? tuning::busy_poll_interval / 4 : tuning::busy_poll_interval;
}

/// Whether to wake another P for `queued` goroutines. A short batch of fine work, as timers give, is over before
/// another thread could wake; `busy_for` shows when such batches have no end.
constexpr bool is_worth_sharing(std::uint32_t queued, nanoseconds grain, nanoseconds busy_for) noexcept {
    return queued != 0 && (grain >= tuning::fine_grain || busy_for > tuning::longest_unshared_batch ||
                           queued * grain > tuning::work_worth_a_wake_up);
}

/// How long a P that has run dry looks on at chatter before it naps. Work for two that is followed by a moment of
/// chatter is likely to come again, and a nap would miss its start.
constexpr nanoseconds patience_with_chatter(nanoseconds busy_for) noexcept {
    return std::min(busy_for / 4, tuning::longest_patience_with_chatter);
}

/// Whether a P should keep the events of its goroutines' descriptors to itself. Alone it would only poll two sets.
constexpr bool is_worth_keeping_events(std::size_t events_since_sleep, bool has_heavy_work, bool is_alone) noexcept {
    return events_since_sleep >= tuning::events_before_keeping && !has_heavy_work && !is_alone;
}

/// How many Ps to wake at once, beyond the one searcher that any new work gets.
constexpr int extra_searchers_for(std::uint32_t queued, nanoseconds grain) noexcept {
    const nanoseconds shares = queued * grain / tuning::medium_grain;
    return static_cast<int>(std::min<nanoseconds>({shares, queued, tuning::wake_fan_out}));
}

}  // namespace gort::detail
