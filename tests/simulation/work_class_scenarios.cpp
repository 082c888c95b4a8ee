// work_class_scenarios.cpp: classes share the CPU by their weights, and keep to their caps.
#include <algorithm>

#include <gort/work_class.hpp>

#include "scenario.hpp"

namespace simulation::work_class_scenarios {

/// What a goroutine does between two steps of its loop.
enum class habit { nothing, yields, sleeps, blocks };

/// Goroutines of one class that compute until `end`, and the CPU time that they get from `start` on.
struct tenant {
    void add_loops(gort::wait_group& group, int count, habit between_steps) {
        const bool rests = between_steps == habit::sleeps || between_steps == habit::blocks;
        const nanoseconds step = rests ? 150us : 500us;
        // Enough of them that the class could use every core.
        if (rests) count *= between_steps == habit::sleeps ? 12 : 4;
        for (; count > 0; --count) {
            group.go({.runs_in = its_class}, [this, step, between_steps] {
                while (now < end) {
                    compute(step);
                    if (now >= start && now < end) used += step;
                    if (between_steps == habit::sleeps) gort::sleep_for(step);
                    if (between_steps == habit::blocks) blocking_call(step);
                    if (between_steps == habit::blocks || between_steps == habit::yields) gort::yield();
                }
            });
        }
    }

    gort::work_class its_class;
    nanoseconds start;
    nanoseconds end;
    nanoseconds used{};
};

/// The class with the smaller weight, in percent, has twice the goroutines.
template <habit Small, habit Large, int Weight = 25>
void shares_by_weight() {
    warm_up();
    const bool blocks = Small == habit::blocks || Large == habit::blocks;
    const nanoseconds start = now + (blocks ? 400ms : 100ms);  // Each goroutine that blocks needs a thread first.
    // Only loops that yield change class between ticks, and so even out sooner.
    const nanoseconds length = Small == habit::yields && Large == habit::yields && chosen.cores > 8 ? 200ms : 1s;
    tenant small{gort::work_class({.weight = 4 * Weight}), start, start + length};
    tenant large{gort::work_class({.weight = 4 * (100 - Weight)}), start, start + length};
    {
        gort::wait_group group;
        small.add_loops(group, 2 * chosen.cores, Small);
        large.add_loops(group, chosen.cores, Large);
    }
    const double share = percent(small.used, small.used + large.used);
    expect_at_least("the share of the class with the smaller weight, %", share, 0.9 * Weight);
    expect_at_most("the same", share, 1.1 * Weight);
    expect_at_least("the throughput of both, % of the ideal", percent(small.used + large.used, chosen.cores * length),
                    blocks ? 85 : 90);
}

void capped_class() {
    warm_up();
    const int cap = std::max(chosen.cores / 4, 1);
    const nanoseconds start = now + 20ms;
    tenant capped{gort::work_class({.max_procs = cap}), start, start + 200ms};
    {
        gort::wait_group group;
        capped.add_loops(group, chosen.cores, habit::nothing);
    }
    const double use = percent(capped.used, cap * 200ms);
    expect_at_least("the CPU of a class, % of its cap", use, 90);
    expect_at_most("the same", use, 102);
}

const bool added = add_scenarios({
    {"shares_of_yielding_loops", shares_by_weight<habit::yields, habit::yields>},
    {"shares_of_endless_loops", shares_by_weight<habit::nothing, habit::nothing>},
    {"shares_of_endless_and_yielding_loops", shares_by_weight<habit::nothing, habit::yields, 10>},
    {"shares_of_endless_and_sleeping_loops", shares_by_weight<habit::nothing, habit::sleeps>},
    {"shares_of_blocking_and_endless_loops", shares_by_weight<habit::blocks, habit::nothing>},
    {"shares_of_blocking_loops", shares_by_weight<habit::blocks, habit::blocks>},
    {"capped_class", capped_class},
});

}  // namespace simulation::work_class_scenarios
