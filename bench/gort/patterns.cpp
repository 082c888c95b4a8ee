// patterns.cpp: groups, pools and pipelines, each beside what a Go programmer writes from channels and WaitGroup.
#include <ranges>

#include "support.hpp"

namespace {

using namespace bench;

number limited_group() {
    std::vector<number> slots(parameter("n"));
    gort::group tasks;
    tasks.set_limit(static_cast<int>(parameter("limit")));
    for (number index = 0; index < slots.size(); ++index) tasks.go([&slots, index] { slots[index] = index; });
    tasks.wait();
    expect("the sum", sum(slots), sum_below(slots.size()));
    return slots.size();
}

number worker_pool() {
    std::vector<number> slots(parameter("n"));
    gort::worker_pool pool(parameter("workers"), parameter("capacity"));
    for (number index = 0; index < slots.size(); ++index) {
        static_cast<void>(pool.submit([&slots, index] { slots[index] = index; }));
    }
    pool.close();
    expect("the sum", sum(slots), sum_below(slots.size()));
    return slots.size();
}

number ordered_transform() {
    const number count = parameter("n");
    gort::group stages;
    const auto inputs = gort::generate(stages, std::views::iota(number{0}, count));
    const auto outputs = gort::transform(stages, inputs, [](number value) { return 2 * value; }, parameter("workers"));
    number position = 0;
    for (const number value : outputs) {
        if (value != 2 * position++) fail("wrong result: out of order");
    }
    stages.wait();
    expect("the count", position, count);
    return count;
}

}  // namespace

int main(int argc, char** argv) {
    run_in_goroutine(argc, argv,
                     {{"limited_group", timed(limited_group)},
                      {"worker_pool", timed(worker_pool)},
                      {"ordered_transform", timed(ordered_transform)}});
}
