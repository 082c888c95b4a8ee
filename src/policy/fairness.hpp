// fairness.hpp: keeps a P's order of preference from starving anything.
//
// A P prefers its next slot, then its newest spawned goroutines, then its ring. That keeps a chatty pair on one core
// and fork-join depth-first. At each housekeeping these say what has been passed over for too long.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "policy/tuning.hpp"

namespace gort::detail {

class fairness {
public:
    /// After a time in which the P had nothing to run.
    void restart(nanoseconds now) noexcept { chain_start_ = ring_moved_at_ = checked_for_buried_at_ = aged_at_ = now; }

    /// Whether a chain of goroutines that wake each other through the next slot has to let the queues go first.
    /// `queue_picks` counts the switches that did not come from that slot.
    bool ends_chain(nanoseconds now, std::uint32_t queue_picks) noexcept {
        if (std::exchange(queue_picks_, queue_picks) != queue_picks) {
            chain_start_ = now;
            return false;
        }
        const nanoseconds overrun = now - chain_start_ - tuning::ring_patience - chain_allowance_;
        if (overrun < 0) return false;
        // A chain with long links overruns. The next gets as much more, so that light pairs keep up with heavy ones.
        chain_allowance_ = std::min(overrun, tuning::time_slice);
        chain_start_ = now;
        return true;
    }

    /// Whether the ring has to go before the spawned goroutines. `departures` counts all that have ever left it.
    bool ring_is_starved(nanoseconds now, std::uint32_t departures, std::uint32_t ring_size) noexcept {
        if (std::exchange(ring_departures_, departures) != departures || ring_size == 0) ring_moved_at_ = now;
        return now - ring_moved_at_ >= tuning::ring_patience;
    }

    /// Whether all `count` spawned goroutines should go first now. They are few, and a stream of new ones is burying
    /// them so fast that it hardly delays the ring to run as many. Ageing would take a millisecond for each.
    bool unburies_spawned(nanoseconds now, std::uint32_t count, std::uint32_t overtakings) noexcept {
        const nanoseconds elapsed = now - checked_for_buried_at_;
        if (elapsed < tuning::ring_patience) return false;
        checked_for_buried_at_ = now;
        const std::uint32_t batches = overtakings - std::exchange(overtakings_when_checked_, overtakings);
        return count != 0 && count <= tuning::few_spawned && batches * tuning::ring_patience / elapsed >= count;
    }

    bool ageing_is_due(nanoseconds now) const noexcept { return now - aged_at_ >= tuning::ageing_interval; }

    /// How many of the oldest spawned goroutines to move to the ring, of `spawned_count`. `overtakings` changes
    /// whenever newer ones have gone ahead of them, and `ring_goes_first` says that timers or I/O have.
    std::uint32_t age(nanoseconds now, std::size_t spawned_count, std::uint32_t overtakings,
                      bool ring_goes_first) noexcept {
        aged_at_ = now;
        // While those that were moved ahead spawn nothing, they are no branches of a fork-join, and more can follow.
        const bool is_shrinking = spawned_count < std::exchange(spawned_count_, spawned_count);
        ageing_quota_ = is_shrinking ? std::min(2 * ageing_quota_, tuning::largest_ageing_quota) : 1;
        return std::exchange(overtakings_, overtakings) != overtakings || ring_goes_first ? ageing_quota_ : 0;
    }

private:
    nanoseconds chain_start_ = 0;
    nanoseconds chain_allowance_ = 0;
    std::uint32_t queue_picks_ = 0;

    nanoseconds ring_moved_at_ = 0;
    std::uint32_t ring_departures_ = 0;

    nanoseconds checked_for_buried_at_ = 0;
    std::uint32_t overtakings_when_checked_ = 0;

    nanoseconds aged_at_ = 0;
    std::uint32_t overtakings_ = 0;
    std::size_t spawned_count_ = 0;
    std::uint32_t ageing_quota_ = 1;
};

}  // namespace gort::detail
