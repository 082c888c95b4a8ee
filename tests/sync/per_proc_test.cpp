#include "lock_support.hpp"

namespace per_proc_test {

using namespace std::chrono_literals;
using namespace gort::test;

int sum_of(gort::per_proc<int>& counts) {
    int sum = 0;
    counts.for_each([&](int count) { sum += count; });
    return sum;
}

TEST_PROCS(per_proc, holds_one_value_for_each_proc) {
    gort::per_proc<int> counts;
    counts.for_each([](int& count) { ++count; });
    EXPECT_EQ(sum_of(counts), gort::max_procs());
    EXPECT_EQ(counts.with([](int& count) { return count; }), 1);
}

TEST_PROCS(per_proc, access_is_exclusive_even_if_the_function_parks) {
    gort::per_proc<int> counts;
    const int rounds = scaled(3000);
    contend(8, [&](int /*index*/, std::mt19937_64& random) {
        for (int round = 0; round < rounds; ++round) {
            counts.with([&](int& count) {
                const int before = count;
                if (random() % 8 == 0) gort::yield();
                count = before + 1;
            });
            if (round % 100 == 0) {
                EXPECT_GT(sum_of(counts), round);
            }
        }
    });
    EXPECT_EQ(sum_of(counts), 8 * rounds);
}

TEST(per_proc, access_is_exclusive_under_preemption) {
    const scoped_procs one(1);
    gort::per_proc<int> counts;
    std::atomic<bool> has_other_run = false;
    gort::wait_group other;
    gort::run([&] {
        counts.with([&](int& count) {
            other.go([&] {
                has_other_run = true;
                counts.with([](int& same) { ++same; });
            });
            const int before = count;
            while (!has_other_run) continue;
            std::this_thread::sleep_for(2ms);
            count = before + 1;
        });
    });
    other.wait();
    EXPECT_EQ(sum_of(counts), 2);
}

TEST(per_proc, loses_nothing_when_the_number_of_procs_changes) {
    const scoped_procs restore(2);
    gort::per_proc<int> counts;
    std::atomic<int> added = 0;
    std::atomic<bool> is_over = false;
    contend(8, [&](int index, std::mt19937_64& /*random*/) {
        if (index == 0) {
            for (const int procs : {40, 1, 8, 2, 1}) {
                gort::set_max_procs(procs);
                gort::sleep_for(1ms);
            }
            is_over = true;
        }
        for (; !is_over; gort::yield()) {
            counts.with([](int& count) { ++count; });
            ++added;
        }
    });
    EXPECT_EQ(sum_of(counts), added);
}

TEST(per_proc, a_function_that_throws_releases_its_value) {
    gort::per_proc<int> counts;
    const auto fail = [](int& count) { throw std::range_error(std::to_string(++count)); };
    EXPECT_THROW(counts.with(fail), std::range_error);
    EXPECT_THROW(counts.for_each(fail), std::range_error);
    EXPECT_EQ(sum_of(counts), 2);
}

TEST(per_proc, destroys_its_values) {
    const auto witness = std::make_shared<int>();
    gort::per_proc<std::shared_ptr<int>>().for_each([&](auto& value) { value = witness; });
    EXPECT_EQ(witness.use_count(), 1);
}

}  // namespace per_proc_test
