// The semaphore, the latch and the barrier.
#include "lock_support.hpp"

namespace counting_test {

using namespace std::chrono_literals;
using namespace gort::test;
using gort::testing::virtual_time;

constinit gort::semaphore constant_semaphore(0);
constinit gort::latch constant_latch(0);
constinit gort::barrier<> constant_barrier(1);

TEST_PROCS(semaphore, permits_go_to_the_oldest_waiters_and_nobody_overtakes) {
    virtual_time([] {
        gort::semaphore permits(0);
        std::atomic<unsigned> served = 0;
        gort::wait_group waiters;
        for (const unsigned bit : {1U, 2U, 4U, 8U}) {
            start_and_settle(waiters, [&, bit] {
                permits.acquire();
                served |= bit;
            });
        }
        for (const auto& [count, expected] : {std::pair{1, 1U}, {0, 1U}, {2, 7U}, {1, 15U}}) {
            permits.release(count);
            EXPECT_FALSE(permits.try_acquire());
            gort::testing::wait();
            EXPECT_EQ(served, expected);
        }
    });
}

TEST_PROCS(semaphore, no_permit_is_lost_or_made_up_when_limits_race_releases) {
    constexpr int total = 2;
    gort::semaphore permits(total);
    std::atomic<int> holders = 0;
    contend(8, [&](int /*index*/, std::mt19937_64& random) {
        for (int round = 0; round < scaled(3000); ++round) {
            const auto acquire = [&](const gort::context& ctx) { permits.acquire(ctx); };
            if (round % 3 == 0) {
                permits.acquire();
            } else if (round % 3 == 1 ? !permits.try_acquire_for(brief(random))
                                      : !beats_context(brief(random), acquire)) {
                continue;
            }
            EXPECT_LE(++holders, total);
            gort::yield();
            --holders;
            permits.release();
        }
    });
    int left = 0;
    while (permits.try_acquire()) ++left;
    EXPECT_EQ(left, total);
}

TEST_PROCS(semaphore, a_release_at_the_moment_of_a_time_out_does_not_end_a_later_wait) {
    virtual_time([] {
        gort::semaphore permits(0);
        for (int round = 0; round < 100; ++round) {
            gort::wait_group releaser;
            releaser.go([&] {
                gort::sleep_for(1s);
                permits.release();
            });
            const bool has_permit = permits.try_acquire_for(1s);
            const auto start = gort::now();
            gort::sleep_for(1h);
            EXPECT_EQ(gort::now() - start, 1h);
            EXPECT_NE(permits.try_acquire(), has_permit);
        }
    });
}

TEST(semaphore, gives_up_exactly_at_its_limits) {
    virtual_time([] {
        gort::semaphore permits(1);
        expect_refusal_when_canceled([&](const gort::context& ctx) { permits.acquire(ctx); });
        const auto start = gort::now();
        EXPECT_TRUE(permits.try_acquire_until(start - 1h));
        EXPECT_FALSE(permits.try_acquire_until(start + 1h));
        EXPECT_FALSE(beats_context(1h, [&](const gort::context& ctx) { permits.acquire(ctx); }));
        EXPECT_EQ(gort::now() - start, 2h);
    });
}

TEST_PROCS(semaphore, whoever_gets_the_permit_may_destroy_it) {
    destroy_right_after_wait([] { return std::make_unique<gort::semaphore>(0); }, [](auto& one) { one.release(); },
                             [](auto& one) { one.acquire(); });
}

TEST(semaphore, bad_counts_throw_and_change_nothing) {
    EXPECT_THROW(gort::semaphore(-1), std::invalid_argument);
    EXPECT_THROW(constant_semaphore.release(-1), std::invalid_argument);
    constant_semaphore.release();
    EXPECT_THROW(constant_semaphore.release(gort::semaphore::max()), std::overflow_error);
    EXPECT_TRUE(constant_semaphore.try_acquire());
    EXPECT_FALSE(constant_semaphore.try_acquire());
}

TEST_PROCS(latch, frees_all_waiters_who_then_see_all_that_was_done) {
    gort::latch all_written(8);
    std::array<int, 8> written{};
    contend(8, [&](int index, std::mt19937_64& random) {
        written[index] = 1;
        if (index % 2 == 0) {
            all_written.arrive_and_wait();
        } else {
            all_written.count_down();
            while (!all_written.wait_for(brief(random))) continue;
        }
        EXPECT_EQ(std::accumulate(written.begin(), written.end(), 0), 8);
    });
}

TEST(latch, gives_up_exactly_at_its_limits_and_keeps_the_arrival) {
    virtual_time([] {
        gort::latch pair(2);
        const auto start = gort::now();
        EXPECT_FALSE(pair.wait_until(start + 1h));
        EXPECT_FALSE(beats_context(1h, [&](const gort::context& ctx) { pair.arrive_and_wait(ctx); }));
        EXPECT_EQ(gort::now() - start, 2h);
        EXPECT_FALSE(pair.try_wait());
        pair.count_down();
        EXPECT_TRUE(pair.try_wait());
        expect_refusal_when_canceled([&](const gort::context& ctx) { pair.wait(ctx); });
    });
}

TEST_PROCS(latch, a_waiter_may_destroy_it_even_if_time_outs_race_the_count) {
    destroy_right_after_wait([] { return std::make_unique<gort::latch>(1); }, [](auto& one) { one.count_down(); },
                             [](auto& one) {
                                 while (!one.wait_for(5us)) continue;
                             });
}

TEST(latch, bad_counts_throw_and_change_nothing) {
    EXPECT_TRUE(constant_latch.try_wait());
    EXPECT_THROW(gort::latch(-1), std::invalid_argument);
    gort::latch one(1);
    EXPECT_THROW(one.count_down(2), std::logic_error);
    EXPECT_THROW(one.count_down(-1), std::logic_error);
    EXPECT_FALSE(one.try_wait());
    one.count_down();
    EXPECT_TRUE(one.try_wait());
}

TEST_PROCS(barrier, the_completion_runs_once_between_phases_even_if_time_outs_race_it) {
    const int phases = scaled(1000);
    std::array<int, 8> reached{};
    int completed = 0;
    gort::barrier meeting(8, [&] {
        ++completed;
        gort::yield();
        EXPECT_EQ(std::ranges::count(reached, completed), 8);
    });
    contend(8, [&](int index, std::mt19937_64& random) {
        for (int phase = 1; phase <= phases; ++phase) {
            reached[index] = phase;
            const auto token = meeting.arrive();
            if (!meeting.wait_for(token, brief(random))) meeting.wait(token);
            EXPECT_EQ(completed, phase);
        }
    });
    EXPECT_EQ(completed, phases);
}

TEST_PROCS(barrier, those_who_drop_out_are_not_expected_again) {
    int phases = 0;
    gort::barrier meeting(8, [&] { ++phases; });
    contend(8, [&](int index, std::mt19937_64& /*random*/) {
        for (int phase = 0; phase < index; ++phase) meeting.arrive_and_wait();
        meeting.arrive_and_drop();
    });
    EXPECT_EQ(phases, 8);
}

TEST(barrier, an_arrival_stands_when_its_wait_is_cut_short) {
    virtual_time([] {
        gort::barrier meeting(3);
        const auto token = meeting.arrive();
        EXPECT_FALSE(beats_context(1h, [&](const gort::context& ctx) { meeting.arrive_and_wait(ctx); }));
        EXPECT_FALSE(meeting.wait_until(token, gort::now() + 1h));
        meeting.arrive_and_wait();
        EXPECT_TRUE(meeting.wait_for(token, 0s));
    });
}

TEST(barrier, bad_counts_throw_and_change_nothing) {
    EXPECT_THROW(gort::barrier(-1), std::invalid_argument);
    EXPECT_THROW(static_cast<void>(constant_barrier.arrive(0)), std::logic_error);
    EXPECT_THROW(static_cast<void>(constant_barrier.arrive(2)), std::logic_error);
    EXPECT_TRUE(constant_barrier.wait_for(constant_barrier.arrive(), 0s));
}

}  // namespace counting_test
