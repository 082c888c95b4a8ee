// processor.hpp: a P, the permit to run goroutines, with its queues and timers. Its parts are divided by who owns them.
#pragma once

#include <atomic>
#include <cstdint>

#include "os/fast_random.hpp"
#include "os/intrusive_list.hpp"
#include "policy/fairness.hpp"
#include "policy/meters.hpp"
#include "policy/pace.hpp"
#include "policy/preemption.hpp"
#include "policy/service_meter.hpp"
#include "policy/theft_ledger.hpp"
#include "runtime/local_queues.hpp"
#include "runtime/poller.hpp"
#include "runtime/timer_queue.hpp"

namespace gort::detail {

class runtime_state;
struct processor;

/// The largest max_procs, and how many Ps there can be with the urgent ones.
inline constexpr int most_procs = 1024;
inline constexpr int processor_limit = most_procs + tuning::most_urgent_processors;
static_assert(processor_limit % 64 == 0, "a bitmap has whole words for them");

enum class processor_status : std::uint8_t {
    idle,
    busy,
    awaiting_thread,  ///< Has work, and waits for a thread to be created or to come free.
    retired,          ///< Past max_procs, and not in use. An urgent P may have work left.
};

/// The holder's alone.
struct housekeeping_state {
    std::uint64_t last_tick = 0;
    nanoseconds polled_at = 0;         ///< For the events that no P keeps.
    nanoseconds looked_around_at = 0;  ///< At the Ps without a thread, and at which CPU it is on.
    std::size_t events_since_sleep = 0;
    event_set kept_events = event_set::common;
    nanoseconds next_solo_attempt = 0;
    nanoseconds class_chosen_at = 0;
    nanoseconds next_deferred_start = 0;
    int screened_switches = 0;  ///< This many more go by way of the worker's own stack.
    service_period period;
    heavy_work_detector heavy_work;
    fairness order;
    delay_sampler delays;
};

/// The holder's alone.
struct search_state {
    bool is_searching = false;
    nanoseconds tried_stealing_at = 0;
    nanoseconds patience_with_chatter = 0;  ///< It runs from when chatter is next seen, which may be after a sleep.
    nanoseconds ignores_chatter_until = 0;
    theft_ledger thefts;
    const processor* victim = nullptr;  ///< Of the latest theft, until this P runs dry.
};

/// Written by the holder, for thieves, the monitor and statistics to read.
struct published_activity {
    std::atomic<nanoseconds> housekeeping_at{0};
    std::atomic<nanoseconds> grain{tuning::fine_grain};        ///< The recent time between switches.
    std::atomic<nanoseconds> grain_alone{tuning::fine_grain};  ///< The same, when it was last the only P awake.
    std::atomic<nanoseconds> heavy_until{0};  ///< Its work has been heavy a moment ago, and it has not run dry since.
    std::atomic<std::uint64_t> steals{0};
    std::atomic<site_history*> urgent_site{nullptr};  ///< Of the goroutine that an urgent P runs.
    /// The most by which its thread's CPU clock can be ahead of the monotonic one when that goroutine starts.
    std::atomic<nanoseconds> urgent_cpu_offset{0};
    busy_meter load;
    delay_counts delays;
};

/// Written under the dispatcher's lock, and read by anyone.
struct processor_assignment {
    std::atomic<processor_status> status{processor_status::retired};
    std::atomic<bool> is_urgent{false};  ///< See sched/urgent_work.hpp.
    std::atomic<thread_record*> holder{nullptr};
};

struct alignas(128) processor : local_queues {
    processor(runtime_state& owning, scheduling_class& first_served, int number, fast_random seeded) noexcept
        : local_queues(first_served), runtime(owning), index(number), random(seeded) {}

    processor_status status() const noexcept { return assignment.status.load(std::memory_order_relaxed); }
    bool is_busy() const noexcept { return status() == processor_status::busy; }
    bool is_urgent() const noexcept { return assignment.is_urgent.load(std::memory_order_relaxed); }

    nanoseconds grain() const noexcept { return activity.grain.load(std::memory_order_relaxed); }
    bool is_fine_grained() const noexcept { return grain() < tuning::fine_grain; }
    nanoseconds time_since_housekeeping(nanoseconds now) const noexcept {
        return now - activity.housekeeping_at.load(std::memory_order_relaxed);
    }
    /// Whether it has work, but is getting through none of it just now.
    bool is_stalled(nanoseconds now) const noexcept {
        if (is_busy()) return activity.load.is_running() && time_since_housekeeping(now) > tuning::housekeeping_overdue;
        return status() == processor_status::awaiting_thread || (status() == processor_status::retired && has_work());
    }
    bool has_heavy_work(nanoseconds now) const noexcept {
        return now < activity.heavy_until.load(std::memory_order_relaxed);
    }
    /// Whether a timer or I/O that relied on it would be late.
    bool is_slow(nanoseconds now) const noexcept { return is_stalled(now) || (is_busy() && has_heavy_work(now)); }

    /// Whether the monitor has asked what runs now to give way.
    bool is_overdue() const noexcept {
        return overdue_tick.load(std::memory_order_relaxed) == ticks.load(std::memory_order_relaxed);
    }

    // What others read often, and is seldom written.
    runtime_state& runtime;
    const int index;
    std::atomic<int> cpu{-1};
    std::atomic<std::uint64_t> overdue_tick{0};  ///< The monitor's.
    processor_assignment assignment;
    list_links<processor> in_dispatcher;  ///< Under its lock.

    alignas(64) timer_queue timers;
    alignas(64) published_activity activity;
    service_meter service;
    alignas(64) housekeeping_state housekeeping;
    search_state search;
    fast_random random;
};

}  // namespace gort::detail
