// spin_budget.hpp: learns whether a thread does better to spin for a while before it sleeps.
//
// A futex wake and its answer cost 30 us, and a spin answers in under one. So the budget grows while waits turn out
// short, and goes once they do not: an idle or a timer-driven program never spins.
#pragma once

#include <algorithm>

#include "os/clock.hpp"

namespace gort::detail {

class spin_budget {
public:
    nanoseconds allowed() const noexcept { return allowed_; }

    /// After a wait that outlasted its spin, and was ended by another thread `waited` after it began.
    void note_woken_after(nanoseconds waited) noexcept {
        if (rests_left_ > 0) {
            --rests_left_;
        } else if (waited >= 2 * longest) {
            note_wasted();
        } else if (allowed_ < longest) {
            allowed_ = std::max(2 * allowed_, shortest);
        } else {
            // Short waits that even the longest spin misses: the spin itself keeps the waker off the CPU.
            allowed_ = 0;
            rests_left_ = rests_after_failure;
        }
    }

    /// After a wait that no spin would have helped.
    void note_wasted() noexcept { allowed_ = allowed_ > shortest ? allowed_ / 2 : 0; }

private:
    static constexpr nanoseconds shortest = 4 * microsecond;
    static constexpr nanoseconds longest = 64 * microsecond;
    static constexpr int rests_after_failure = 32;

    nanoseconds allowed_ = 0;
    int rests_left_ = 0;
};

}  // namespace gort::detail
