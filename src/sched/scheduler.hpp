// scheduler.hpp: the scheduler's own state, and the checks that keep work from being overlooked when a thread sleeps.
#pragma once

#include <atomic>

#include "cpus/affinity.hpp"
#include "cpus/cpu_quota.hpp"
#include "dispatch/dispatcher.hpp"
#include "policy/cpu_debt.hpp"
#include "policy/poll_backoff.hpp"
#include "policy/run_history.hpp"
#include "policy/spread_judge.hpp"
#include "queue/global_queue.hpp"
#include "runtime/queue_gate.hpp"
#include "runtime/runtime.hpp"

namespace gort::detail {

class scheduler {
public:
    explicit scheduler(runtime_state& shared);

    /// After a P has stopped searching or gone idle: see runtime/idle_count.hpp. `except` is the caller's own, if it
    /// will run all that is there.
    void take_last_look(const processor* except = nullptr) noexcept;

    /// See watch_duty.hpp.
    watch_survey survey(nanoseconds now) const noexcept;
    void ensure_watcher(nanoseconds now) noexcept;

    /// Wakes the searcher that naps, if any.
    void end_nap() noexcept;

    bool is_ordered_to(spread_order wanted) const noexcept { return order.load(std::memory_order_relaxed) == wanted; }
    bool allows_nap() const noexcept { return may_nap && !is_ordered_to(spread_order::spread); }
    /// A P whose queue waits behind goroutines as long as this ends the nap.
    nanoseconds grain_that_ends_nap() const noexcept {
        return is_ordered_to(spread_order::keep_to_one) ? tuning::heavy_grain : tuning::medium_grain;
    }

    /// The regular Ps that are neither idle nor searching.
    int working_count() const noexcept {
        return runtime.processors.max_procs() - runtime.counts.idle() - runtime.counts.searching();
    }
    bool has_one_processor_awake() const noexcept {
        const int napping = napper.load(std::memory_order_relaxed) != nullptr ? 1 : 0;
        return runtime.counts.idle() + napping + 1 == runtime.processors.max_procs();
    }
    /// Whether the watcher or an urgent P will see to what waits for no regular P in particular.
    bool has_urgent_cover() const noexcept { return dispatch.has_watcher() || dispatch.urgent_count() > 0; }
    /// Whether some regular P has a core and runs only light work. I/O is then left to it: an urgent P shares its core,
    /// and the kernel makes one that never runs dry wait for whole ticks.
    bool has_brisk_processor(nanoseconds now) const noexcept;
    /// Whether a thread is preempted that could run on `own`.
    bool has_preempted_for(const processor& own) const noexcept;

    site_history& history_of_site(const goroutine& started) noexcept {
        return sites_.at(reinterpret_cast<std::uintptr_t>(started.creation_site.load(std::memory_order_relaxed)) +
                         31 * reinterpret_cast<std::uintptr_t>(started.step));
    }

    /// Whether the process could use more cores than it may, so that the CPU debt has to be repaid.
    bool has_cpu_limit() const noexcept {
        return runtime.processors.max_procs() < runtime.cpu_count.load(std::memory_order_relaxed);
    }

    /// Makes `max_procs` what affinity and the quota allow now, unless the user has set it. Called by the monitor,
    /// or in a section.
    void follow_cpu_limits() noexcept;

    runtime_state& runtime;
    const bool may_go_solo;
    const bool may_nap;
    dispatcher dispatch;

    /// Goroutines that hold a pthread mutex, and those that a thread without a P has woken while all Ps were busy.
    global_queue<goroutine> urgent;

    /// The one searcher that sleeps for a moment because stealing does not pay. See search.hpp.
    alignas(64) std::atomic<thread_record*> napper{nullptr};
    /// The monitor's. A napper cancels `keep_to_one` if that P does not keep up.
    std::atomic<spread_order> order{spread_order::none};
    std::atomic<bool> solo_was_broken{false};  ///< By a thread without a regular P, since a P last tried.
    std::atomic<bool> is_saturated{false};     ///< Detached goroutines are using all the CPU that there is.
    alignas(64) queue_gate queues;
    std::atomic<nanoseconds> next_private_queues{0};  ///< No P makes its queues private before then.
    alignas(64) std::atomic<int> polling_count{0};
    std::atomic<nanoseconds> urgent_poll_at{0};
    poll_backoff urgent_polls;
    std::atomic<bool> expects_overrun{false};  ///< An urgent P is trying a goroutine that may be heavy.

    // See borrowed_cpu.hpp.
    alignas(64) cpu_debt debt;
    cpu_shortage shortage;  ///< Kept only where there are work classes.
    std::atomic<nanoseconds> idle_time_counted_at{0};

    // Under the runtime's thread_creation_lock.
    cpu_mask chosen_affinity;
    std::atomic<bool> has_chosen_affinity{false};
    kernel_thread monitor_thread;
    kernel_thread caretaker_thread;

private:
    const cpu_quota quota_;
    futex_lock cpu_limits_lock_;  ///< Held from reading the limits to applying them, so that the latest reading stands.
    site_histories sites_;
};

/// Null until the runtime's state has been made, as it has for any thread with a record.
inline constinit scheduler* scheduler_instance = nullptr;

inline scheduler& the_scheduler() noexcept {
    return *scheduler_instance;
}

}  // namespace gort::detail
