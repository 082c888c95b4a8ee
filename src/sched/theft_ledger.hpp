// theft_ledger.hpp: judges whether a P does any good by running beside the others.
//
// It does none if what it steals is over at once, if it then spends its time waiting for their locks, or if it costs
// its victim more switches than it makes: such work is faster on one P, where it needs no atomics and stays in one
// cache. After such thefts the P naps, for longer each time.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "os/clock.hpp"

namespace gort::detail {

/// Goroutines that run for less than this between switches do better on one P than on two: moving one and its data to
/// another core costs about as much.
inline constexpr nanoseconds fine_grain = 1500;

class theft_ledger {
public:
    /// A P's running totals.
    struct reading {
        nanoseconds time;
        std::uint64_t ticks;
        nanoseconds contended_for;
        nanoseconds victim_grain;  ///< The recent time between switches of the P that it last stole from.
    };

    /// `undisturbed_grain` is the victim's when nobody steals from it.
    void note_theft(reading now, nanoseconds undisturbed_grain) noexcept {
        opened_ = now;
        undisturbed_grain_ = std::max<nanoseconds>(undisturbed_grain, 1);
        is_theft_open_ = true;
    }

    /// After a time in which the P ran nothing.
    void restart(reading now) noexcept {
        if (!is_theft_open_) opened_ = now;
    }

    /// When the P has run out of work.
    void note_dry(reading now) noexcept {
        if (!std::exchange(is_theft_open_, false)) return;
        // The count includes the switches that found nothing.
        const auto switches = std::max<nanoseconds>(static_cast<nanoseconds>(now.ticks - opened_.ticks) - 2, 1);
        judge(now.time - opened_.time >= std::min(lasting, switches * fine_grain) && !does_harm(now));
    }

    /// At housekeeping. True if the P should leave its goroutines to the others.
    bool should_retreat(reading now) noexcept {
        if (now.time - opened_.time < shortest_trial) return false;
        const bool paid = !does_harm(now);
        if (paid && now.time - opened_.time < lasting) return false;
        // One bad stretch may only mean that the kernel descheduled a lock's holder.
        if (std::exchange(is_theft_open_, false) || !paid || ++good_stretches_ >= good_stretches_to_forget) judge(paid);
        opened_ = now;
        return !paid && wants_nap();
    }

    bool wants_nap() const noexcept { return poor_count_ >= poor_before_nap; }

    /// For how long to leave the others' queues alone, so long as they keep switching.
    nanoseconds abstention() const noexcept {
        return wants_nap() ? shortest_nap << (poor_count_ - poor_before_nap) : 0;
    }

    static constexpr nanoseconds shortest_nap = 60 * microsecond;

private:
    /// A theft that keeps the thief busy for this long has paid, however fine the work.
    static constexpr nanoseconds lasting = 200 * microsecond;
    static constexpr nanoseconds shortest_trial = 30 * microsecond;
    static constexpr int poor_before_nap = 2;
    static constexpr int most_doublings = 6;  // 4 ms. A trial costs about 100 us of the others' time.
    static constexpr int good_stretches_to_forget = 4;

    bool does_harm(reading now) const noexcept {
        const nanoseconds elapsed = now.time - opened_.time;
        if (5 * (now.contended_for - opened_.contended_for) > elapsed) return true;
        // Leaving its solo makes a P up to twice as slow, which the thief's own work may well be worth.
        if (now.victim_grain >= fine_grain || now.victim_grain <= 2 * undisturbed_grain_) return false;
        const nanoseconds switches_lost = elapsed / undisturbed_grain_ - elapsed / now.victim_grain;
        return switches_lost > static_cast<nanoseconds>(now.ticks - opened_.ticks);
    }

    void judge(bool paid) noexcept {
        // A good one undoes two poor ones, so that a lucky stretch does not undo them all.
        poor_count_ = std::clamp(poor_count_ + (paid ? -2 : 1), 0, poor_before_nap + most_doublings);
        if (paid && poor_count_ < poor_before_nap + 2) poor_count_ = 0;
        good_stretches_ = 0;
    }

    reading opened_{};
    nanoseconds undisturbed_grain_ = fine_grain;
    bool is_theft_open_ = false;
    int poor_count_ = 0;
    int good_stretches_ = 0;
};

}  // namespace gort::detail
