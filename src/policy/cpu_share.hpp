// cpu_share.hpp: divides CPU time between work classes by weight, as a fair queue does.
//
// A class's weighted time is the CPU time that it has had, divided by its weight. Of the classes with work waiting, the
// one with the least goes next, counting in what the Ps that serve it are about to add. So Ps that choose at the same
// moment divide themselves by weight. The shared clock follows the classes that are chosen, and one that has been idle
// is brought up close to it, so that it cannot save up.
//
// A goroutine without a P can take CPU time in another class's turn. That is its class's lead, which the clock does not
// follow, so that the others can make it up. Time that the class uses in its own turn wears the lead away.
#pragma once

#include <algorithm>
#include <atomic>
#include <limits>

#include "policy/tuning.hpp"

namespace gort::detail {

/// In nanoseconds at the default weight. At the least weight, an integer would overflow after 1,067 days of one core.
using weighted_time = double;

class cpu_share {
public:
    static constexpr int default_weight = 100;

    enum class turn { own, anothers };

    struct clock {
        weighted_time read() const noexcept { return time.load(std::memory_order_relaxed); }
        /// The CPU time that all Ps use before each has chosen its class again.
        nanoseconds round() const noexcept { return procs.load(std::memory_order_relaxed) * tuning::kernel_tick; }

        std::atomic<weighted_time> time{0};
        std::atomic<int> procs{1};
    };

    void reset(int weight, const clock& shared) noexcept {
        weight_.store(weight, std::memory_order_relaxed);
        cpu_time_.store(0, std::memory_order_relaxed);
        lead_.store(0, std::memory_order_relaxed);
        time_.store(shared.read(), std::memory_order_relaxed);
    }

    void charge(nanoseconds used, const clock& shared, turn taken = turn::own) noexcept {
        cpu_time_.fetch_add(used, std::memory_order_relaxed);
        const weighted_time least = shared.read() - lag_allowed(shared);
        update(time_, [&](weighted_time present) {
            const weighted_time start = std::max(present, least);
            // However large the time has grown, no charge is rounded away.
            return start + std::max(weigh(used), start * std::numeric_limits<weighted_time>::epsilon());
        });
        const weighted_time change = taken == turn::own ? -weigh(used) : weigh(used);
        update(lead_, [&](weighted_time present) {
            return std::max(std::min({present + change, time() - shared.read(), longest_lead(shared)}), 0.0);
        });
    }

    void note_chosen(clock& shared) const noexcept { advance(shared, time() - lead_.load(std::memory_order_relaxed)); }
    /// In place of that, while another class is kept waiting.
    void limit_lead(clock& shared) const noexcept { advance(shared, time() - longest_lead(shared)); }

    /// Where its weighted time will stand after a tick on so many Ps. The class with the least gets the next P.
    weighted_time rank(int procs) const noexcept { return time() + weigh(procs * tuning::kernel_tick); }
    bool is_behind(const cpu_share& other) const noexcept { return time() < other.time(); }
    bool is_far_ahead_of(const clock& shared) const noexcept { return time() - shared.read() > lag_allowed(shared); }
    bool is_far_ahead_of(const cpu_share& other, const clock& shared) const noexcept {
        const weighted_time others = std::max(other.time(), shared.read() - other.lag_allowed(shared));
        return time() - others > lag_allowed(shared) + other.lag_allowed(shared);
    }
    void note_running(nanoseconds now) noexcept { running_at_.store(now, std::memory_order_relaxed); }
    bool has_lately_run(nanoseconds now) const noexcept {
        return now - running_at_.load(std::memory_order_relaxed) < tuning::class_memory;
    }

    int weight() const noexcept { return weight_.load(std::memory_order_relaxed); }
    nanoseconds cpu_time() const noexcept { return cpu_time_.load(std::memory_order_relaxed); }

private:
    template <class Change>
    static void update(std::atomic<weighted_time>& time, Change changed) noexcept {
        weighted_time present = time.load(std::memory_order_relaxed);
        while (!time.compare_exchange_weak(present, changed(present), std::memory_order_relaxed)) {
        }
    }
    static void advance(clock& shared, weighted_time least) noexcept {
        if (shared.read() < least) update(shared.time, [=](weighted_time present) { return std::max(present, least); });
    }

    weighted_time time() const noexcept { return time_.load(std::memory_order_relaxed); }
    weighted_time weigh(nanoseconds used) const noexcept {
        return static_cast<double>(used) * default_weight / weight();
    }
    weighted_time lag_allowed(const clock& shared) const noexcept {
        return weigh(shared.round() + tuning::kernel_tick);
    }
    weighted_time longest_lead(const clock& shared) const noexcept {
        return weigh(tuning::longest_lead_in_rounds * shared.round());
    }

    std::atomic<int> weight_{default_weight};
    std::atomic<nanoseconds> cpu_time_{0};
    std::atomic<nanoseconds> running_at_{0};
    std::atomic<weighted_time> time_{0};
    std::atomic<weighted_time> lead_{0};
};

}  // namespace gort::detail
