// preemption.hpp: whom the monitor preempts, and how a P's time is divided between its queues and preempted threads.
#pragma once

#include <algorithm>
#include <utility>

#include "policy/tuning.hpp"

namespace gort::detail {

/// A goroutine that has run on a regular P without a switch.
struct long_run {
    nanoseconds length = 0;
    nanoseconds alarm_is_awaited_for = 0;
    bool others_wait = false;          ///< In its class, and no other P is free to take them.
    bool other_class_is_owed = false;  ///< Another class has work, and has had less than its share.
    bool processor_is_surplus = false;
    int processor_index = 0;
};

enum class preemption_kind {
    none,
    by_alarm,   ///< The thread passes the P on as it stops, so the two never run at once.
    by_retake,  ///< The P is taken now, and the thread stops when it can.
};

/// Threads that stop at one tick queue for the dispatcher's lock, so on a large machine the slices differ by ticks.
inline nanoseconds slice_of_processor(int index) noexcept {
    return tuning::time_slice + index / tuning::most_preemptions_at_a_tick % 3 * tuning::kernel_tick;
}

inline preemption_kind choose_preemption(const long_run& run) noexcept {
    const bool is_over = (run.others_wait && run.length >= slice_of_processor(run.processor_index)) ||
                         (run.other_class_is_owed && run.length >= tuning::class_slice);
    if (run.processor_is_surplus && run.length >= tuning::time_slice) return preemption_kind::by_retake;
    if (!is_over) return preemption_kind::none;
    // An alarm comes only with a kernel tick that finds the thread running, and with the signal not blocked.
    return run.alarm_is_awaited_for >= 2 * tuning::time_slice ? preemption_kind::by_retake : preemption_kind::by_alarm;
}

/// Whether a thread has used its core throughout. If not it may be blocked, or the kernel may have descheduled it.
constexpr bool has_kept_running(nanoseconds cpu_used, nanoseconds elapsed) noexcept {
    return 4 * cpu_used > 3 * elapsed;
}

/// A P serves its queues and the preempted threads in alternate periods of one slice.
class service_period {
public:
    bool is_for_preempted(nanoseconds now) const noexcept { return serves_preempted_ == (now < end_); }

    /// These begin a period, unless one of that kind is under way.
    void serve_queues(nanoseconds now) noexcept { begin(false, now); }
    void serve_preempted(nanoseconds now) noexcept { begin(true, now); }

    /// Whether a thread that blocks should leave the P to the queues: only where a period of the preempted threads has
    /// just ended, since one of those may hold the lock that it waits for.
    bool preempted_have_had_theirs(nanoseconds now) const noexcept { return serves_preempted_ && now >= end_; }

    void restart_for_queues(nanoseconds now) noexcept {
        serves_preempted_ = true;
        serve_queues(now);
    }

private:
    void begin(bool serves_preempted, nanoseconds now) noexcept {
        if (std::exchange(serves_preempted_, serves_preempted) != serves_preempted) end_ = now + tuning::time_slice;
    }

    bool serves_preempted_ = false;
    nanoseconds end_ = 0;
};

/// Each preempted goroutine holds a thread. So while there are many, those that will likely need preempting too are
/// started only as fast as others finish; or, if none does, ever faster, since they may all be waiting for the last.
class long_start_throttle {
public:
    static constexpr bool is_crowded(int preempted, int procs) noexcept {
        return preempted > tuning::preempted_for_each_processor * procs;
    }

    /// When one may start although it is crowded.
    nanoseconds next_start() const noexcept { return waiting_since_ + std::max(interval_, pause_); }

    /// When one is held back, and none was before.
    void note_first_deferral(nanoseconds now) noexcept { waiting_since_ = now; }
    void note_forced_start(nanoseconds now) noexcept {
        waiting_since_ = now;
        // The preempted threads keep about a quarter of the time.
        pause_ = ++forced_starts_ % 4 == 0 ? 2 * tuning::time_slice : 0;
        interval_ = interval_ * 2 / 3;
    }
    /// A goroutine that had been preempted has parked or ended.
    void note_finish(nanoseconds now) noexcept {
        const nanoseconds gap = now - std::exchange(finished_at_, now);
        const bool is_in_a_series = gap < 10 * tuning::patience_with_long_goroutines;
        interval_ = std::max(tuning::patience_with_long_goroutines, is_in_a_series ? 2 * gap : 0);
    }

private:
    nanoseconds interval_ = tuning::patience_with_long_goroutines;
    nanoseconds pause_ = 0;
    nanoseconds waiting_since_ = 0;
    unsigned forced_starts_ = 0;
    nanoseconds finished_at_ = 0;
};

}  // namespace gort::detail
