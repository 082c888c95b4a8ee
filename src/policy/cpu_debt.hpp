// cpu_debt.hpp: keeps the process within max_procs cores, though urgent Ps and detached goroutines run beside the Ps.
//
// What those use is a debt. Idle Ps pay it off by being idle, and busy ones by pausing, for at most half of their time.
// At the limit the borrowers have to pause. Where there are no more CPUs than Ps, the kernel does all of that.
#pragma once

#include <algorithm>
#include <atomic>

#include "policy/tuning.hpp"

namespace gort::detail {

class cpu_debt {
public:
    void borrow(nanoseconds cpu_time) noexcept { borrowed_.fetch_add(cpu_time, std::memory_order_relaxed); }

    /// All that has ever been borrowed.
    nanoseconds borrowed() const noexcept { return borrowed_.load(std::memory_order_relaxed); }
    nanoseconds owed() const noexcept { return borrowed() - repaid_.load(std::memory_order_relaxed); }

    /// Repays up to `most`, and returns how much.
    nanoseconds repay(nanoseconds most) noexcept {
        nanoseconds repaid = repaid_.load(std::memory_order_relaxed);
        nanoseconds amount = 0;
        do {
            amount = std::clamp<nanoseconds>(borrowed() - repaid, 0, most);
        } while (amount != 0 && !repaid_.compare_exchange_weak(repaid, repaid + amount, std::memory_order_relaxed));
        return amount;
    }

    bool is_worth_repaying() const noexcept { return owed() >= tuning::cpu_debt_to_repay; }
    bool is_at_limit() const noexcept { return owed() >= tuning::cpu_debt_limit; }

    /// For how long a P should pause now, given how long it has run since it last did. That much counts as repaid.
    nanoseconds take_pause(nanoseconds has_run) noexcept {
        if (!is_worth_repaying() || has_run < tuning::pause_at_debt_limit) return 0;
        return repay(std::min(has_run, tuning::longest_repayment));
    }

private:
    std::atomic<nanoseconds> borrowed_{0};
    std::atomic<nanoseconds> repaid_{0};
};

/// Where a work class stands among the others that compete for the CPU: how many have had less than it, and more.
struct class_standing {
    int behind = 0;
    int ahead = 0;
};

/// Whether detached goroutines are short of CPU, by the kernel's doing or the debt's. Nothing shows what they would use
/// if they could. So what they do use is set against a little less than the Ps leave them, and the excess mounts up
/// until classes stand back.
class cpu_shortage {
public:
    void add(nanoseconds used, nanoseconds now) noexcept {
        excess_.borrow(used);
        if (is_mounting()) mounting_at_.store(now, std::memory_order_relaxed);
    }
    void pass_time(nanoseconds elapsed, int busy_procs, int cores) noexcept {
        const nanoseconds left = (cores - busy_procs) * elapsed - cores * elapsed / tuning::spare_cpu_divisor;
        excess_.repay(std::max<nanoseconds>({left, excess_.owed() - 4 * step, 0}));
    }

    bool is_mounting() const noexcept { return excess_.owed() >= step / 2; }
    bool is_over(nanoseconds now) const noexcept {
        return now - mounting_at_.load(std::memory_order_relaxed) >= tuning::class_memory;
    }
    /// The class that has had most stands back first, and the one that has had least never does.
    bool holds_back(class_standing asked) const noexcept {
        return asked.behind > 0 && excess_.owed() >= step + 2 * step * asked.ahead / (asked.ahead + asked.behind);
    }

private:
    static constexpr nanoseconds step = tuning::cpu_debt_limit;

    cpu_debt excess_;
    std::atomic<nanoseconds> mounting_at_{0};
};

/// Whether a goroutine that runs without a P still blocks often enough for that to pay.
class blocking_review {
public:
    enum class verdict { has_blocked, undecided, has_stopped_blocking };

    /// `blocks` counts the times that its thread has slept in the kernel.
    void begin(nanoseconds cpu_time, long blocks) noexcept {
        cpu_time_ = cpu_time;
        blocks_ = blocks;
        reviews_ = 0;
    }

    verdict review(nanoseconds cpu_time, long blocks) noexcept {
        const long new_blocks = blocks - blocks_;
        const bool computes = cpu_time - cpu_time_ > (new_blocks + 1) * tuning::most_cpu_between_blocks;
        if (computes || (new_blocks == 0 && ++reviews_ > tuning::most_sections_between_blocks)) {
            return verdict::has_stopped_blocking;
        }
        if (new_blocks == 0) return verdict::undecided;
        begin(cpu_time, blocks);
        return verdict::has_blocked;
    }

private:
    nanoseconds cpu_time_ = 0;
    long blocks_ = 0;
    int reviews_ = 0;
};

}  // namespace gort::detail
