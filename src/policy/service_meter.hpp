// service_meter.hpp: how much of a P's busy time, its load, the work classes are charged for.
//
// A thread that blocks with a P keeps that from the others, so its sleeps count. Two things do not: pauses for the CPU
// debt, and waits for a core. Those happen where other processes compete, and where the kernel wakes a thread on a busy
// core and leaves another idle. The thread's CPU clock shows them, so long as it has not slept.
//
// Invariant: whoever owns the P makes all calls but for those marked otherwise, and no time is charged twice.
#pragma once

#include <algorithm>
#include <atomic>
#include <optional>

#include "policy/tuning.hpp"

namespace gort::detail {

class service_meter {
public:
    /// A thread's CPU clock, and how often it has slept, which only that thread can read.
    struct reading {
        nanoseconds cpu_time = 0;
        std::optional<long> blocks;
    };

    /// The P has been granted to a thread. If that is asleep, nothing is charged until it arrives.
    void note_grant(nanoseconds load, bool is_awake) noexcept {
        settled_at_ = served(load);
        blocks_.reset();
        cpu_lead_.store(is_awake ? unknown : not_arrived, std::memory_order_relaxed);
    }
    void note_arrival(const reading& first) noexcept {
        if (!settled_at_) return;
        blocks_ = first.blocks;
        cpu_lead_.store(first.cpu_time - *settled_at_, std::memory_order_relaxed);
    }
    /// Anyone may call it.
    void excuse(nanoseconds length) noexcept { excused_.fetch_add(length, std::memory_order_relaxed); }

    nanoseconds unsettled(nanoseconds load) const noexcept { return served(load) - settled_at_.value_or(0); }
    /// Leaves out the waits since the grant or the last call. Without a count of sleeps, the thread is known to be
    /// awake.
    void settle(nanoseconds load, const reading& present) noexcept {
        const nanoseconds lead = cpu_lead_.load(std::memory_order_relaxed);
        if (lead != unknown && lead != not_arrived) {
            const nanoseconds off_core = served(load) - (present.cpu_time - lead);
            // Any of that may have been sleep, but a P that others want is not left to a sleeper for long.
            const nanoseconds slept =
                present.blocks && blocks_ && present.blocks != blocks_ ? 2 * tuning::time_slice : 0;
            excuse(std::max<nanoseconds>(off_core - slept, 0));
        }
        settled_at_ = served(load);
        note_arrival(present);
    }

    /// What is to be charged now. Anyone may call these two.
    nanoseconds take_charge(nanoseconds load) noexcept { return charge_up_to(served(load)); }
    /// The same while the thread's waits are not settled: no more than it has run.
    nanoseconds take_charge(nanoseconds load, nanoseconds cpu_time) noexcept {
        return charge_up_to(std::min(served(load), cpu_time - cpu_lead_.load(std::memory_order_relaxed)));
    }

private:
    // As leads, these allow every charge and none.
    static constexpr nanoseconds unknown = -never / 2;
    static constexpr nanoseconds not_arrived = never / 2;

    nanoseconds served(nanoseconds load) const noexcept { return load - excused_.load(std::memory_order_relaxed); }

    nanoseconds charge_up_to(nanoseconds total) noexcept {
        nanoseconds charged = charged_.load(std::memory_order_relaxed);
        const bool is_due =
            total > charged && charged_.compare_exchange_strong(charged, total, std::memory_order_relaxed);
        return is_due ? total - charged : 0;
    }

    std::atomic<nanoseconds> excused_{0};
    std::atomic<nanoseconds> charged_{0};
    std::atomic<nanoseconds> cpu_lead_{
        unknown};                            ///< Of the thread's CPU clock over the time served, when last settled.
    std::optional<nanoseconds> settled_at_;  ///< In time served. Empty until there are classes.
    std::optional<long> blocks_;
};

}  // namespace gort::detail
