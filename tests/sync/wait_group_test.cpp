// wait_group_test.cpp: counting, joining and reuse.
#include <gtest/gtest.h>
#include <gort/gort.hpp>

#include <atomic>
#include <memory>
#include <thread>

#include "support/callers.hpp"
#include "support/scale.hpp"

namespace wait_group_test {

using namespace std::chrono_literals;

TEST_PROCS_CALLERS(wait_group, frees_all_waiters_and_is_reusable) {
    gort::wait_group group;
    for (int round = 1; round <= 5; ++round) {
        int published = 0;
        const auto await_round = [&] {
            group.wait();
            EXPECT_EQ(published, round);
        };
        group.add(2);
        const std::jthread thread(await_round);
        gort::wait_group waiters;
        for (int count = 0; count < 8; ++count) waiters.go(await_round);
        group.done();
        gort::sleep_for(200us);
        published = round;
        group.done();
    }
}

TEST_CALLERS(wait_group, refuses_a_count_out_of_range_and_stays_usable) {
    gort::wait_group group;
    EXPECT_THROW(group.done(), std::logic_error);
    group.add();
    EXPECT_THROW(group.add(-2), std::logic_error);
    EXPECT_THROW(group.add(0xffff'ffff), std::overflow_error);
    EXPECT_THROW(group.go({.stack_size = SIZE_MAX}, [] {}), std::invalid_argument);
    group.done();
    group.wait();
}

TEST_PROCS_CALLERS(wait_group, the_destructor_joins_what_go_started_but_ignores_add) {
    const auto ended = std::make_shared<std::atomic<int>>(0);
    {
        gort::wait_group group;
        group.add(3);
        for (int count = 0; count < 10; ++count) {
            group.go([&group, ended] {
                gort::sleep_for(200us);
                group.go([ended] { ++*ended; });
            });
        }
    }
    EXPECT_EQ(*ended, 10);
    EXPECT_EQ(ended.use_count(), 1);
}

TEST_PROCS_CALLERS(wait_group, may_be_destroyed_as_soon_as_wait_returns) {
    for (int round = 0; round < gort::test::scaled(1000); ++round) {
        const auto group = std::make_unique<gort::wait_group>();
        int first = 0;
        int second = 0;
        group->add();
        gort::go([&first, borrowed = group.get()] {
            first = 1;
            borrowed->done();
        });
        group->go([&second] { second = 1; });
        group->wait();
        ASSERT_EQ(first + second, 2);
    }
}

}  // namespace wait_group_test
