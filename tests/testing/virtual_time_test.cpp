#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <csignal>
#include <set>
#include <thread>

#include <gort/gort.hpp>
#include <gort/testing.hpp>

#include "support/procs.hpp"
#include "support/program.hpp"
#include "support/scale.hpp"

namespace virtual_time_test {

using namespace std::chrono_literals;
using gort::test::scaled;
using gort::testing::virtual_time;
using ::testing::HasSubstr;

/// How far the clock moves during `function`.
template <class Function>
std::chrono::nanoseconds time_taken(Function function) {
    return virtual_time([&] {
        const auto start = gort::now();
        function();
        return gort::now() - start;
    });
}

TEST_PROCS(virtual_time, a_long_sleep_ends_at_once_and_moves_the_clock_exactly) {
    EXPECT_EQ(time_taken([] { gort::sleep_for(1000h + 1ns); }), 1000h + 1ns);
    EXPECT_EQ(gort::run([] { return time_taken([] { gort::sleep_until(gort::now() + 5h); }); }), 5h);
}

TEST(virtual_time, the_clock_starts_in_2000_and_stands_still_during_work) {
    virtual_time([] {
        std::this_thread::sleep_for(2ms);
        EXPECT_EQ(gort::now().time_since_epoch(), 946'684'800s);
    });
    EXPECT_LE(gort::now(), std::chrono::steady_clock::now() + 1h);
}

TEST_PROCS(virtual_time, sleepers_wake_in_order_at_their_times) {
    std::vector<int> order;
    const auto taken = time_taken([&] {
        gort::wait_group sleepers;
        for (const int minutes : {3, 1, 4, 2}) {
            sleepers.go([&, minutes, start = gort::now()] {
                gort::sleep_for(minutes * 1min);
                EXPECT_EQ(gort::now() - start, minutes * 1min);
                order.push_back(minutes);
            });
        }
    });
    EXPECT_EQ(taken, 4min);
    EXPECT_EQ(order, (std::vector{1, 2, 3, 4}));
}

TEST_PROCS(virtual_time, time_never_moves_while_a_member_can_run) {
    const int rounds = scaled(2000);
    const auto taken = time_taken([&] {
        gort::wait_group pairs;
        for (int pair = 0; pair < 4; ++pair) {
            const gort::chan<gort::time_point> stamps;
            pairs.go([=] {
                for (int round = 0; round < rounds; ++round) {
                    gort::sleep_for(1s);
                    stamps.send(gort::now());
                }
                stamps.close();
            });
            pairs.go([=] {
                for (const auto stamp : stamps) EXPECT_EQ(stamp, gort::now());
            });
        }
    });
    EXPECT_EQ(taken, rounds * 1s);
}

TEST_PROCS(virtual_time, timers_and_tickers_follow_the_clock) {
    virtual_time([] {
        const auto start = gort::now();
        const gort::ticker minutes(1min);
        for (int tick = 1; tick <= 24 * 60; ++tick) ASSERT_EQ(minutes.chan().recv(), start + tick * 1min);
        gort::timer alarm(1h);
        gort::sleep_for(30min);
        EXPECT_TRUE(alarm.reset(2h));
        EXPECT_EQ(alarm.chan().recv(), start + 26h + 30min);
        EXPECT_EQ(gort::select(gort::on_recv(gort::after(2s)), gort::on_timeout(1s)), 1U);
        EXPECT_EQ(gort::select(gort::on_recv(gort::after(1s)), gort::on_timeout(2s)), 0U);
    });
}

TEST_PROCS(virtual_time, after_func_runs_in_the_bubble) {
    const auto taken = time_taken([] {
        const gort::chan<void> done;
        gort::after_func(1h, [done] {
            gort::sleep_for(1h);
            done.close();
        });
        static_cast<void>(done.recv());
    });
    EXPECT_EQ(taken, 2h);
}

TEST(virtual_time, a_call_still_pending_at_the_end_is_dropped) {
    const auto calls = std::make_shared<int>(0);
    virtual_time([&] { gort::after_func(1ns, [calls] { ++*calls; }); });
    EXPECT_EQ(*calls, 0);
    EXPECT_EQ(calls.use_count(), 1);
}

TEST_PROCS(virtual_time, a_context_expires_exactly_at_its_deadline) {
    virtual_time([] {
        const auto source = gort::with_timeout(gort::background(), 5s);
        gort::sleep_for(5s - 1ns);
        gort::testing::wait();
        EXPECT_FALSE(source.context().err());
        gort::sleep_for(1ns);
        EXPECT_EQ(source.context().err(), gort::errc::deadline_exceeded);
    });
}

TEST_PROCS(virtual_time, a_goroutine_locked_to_its_thread_follows_the_clock) {
    const auto taken = time_taken([] {
        const gort::thread_lock pin;
        gort::sleep_for(1h);
        gort::async([] { gort::sleep_for(1h); }).get();
    });
    EXPECT_EQ(taken, 2h);
}

TEST(virtual_time, simultaneous_timers_fire_in_any_order) {
    const gort::test::scoped_procs one(1);
    std::set<std::string> orders;
    for (int trial = 0; trial < 2000 && orders.size() < 6; ++trial) {
        std::string order;
        gort::mutex guard;
        virtual_time([&] {
            for (const char name : {'a', 'b', 'c'}) {
                gort::after_func(1s, [&, name] {
                    const std::lock_guard lock(guard);
                    order += name;
                });
            }
            gort::sleep_for(2s);
        });
        orders.insert(order);
    }
    EXPECT_EQ(orders.size(), 6U);
}

TEST_PROCS(virtual_time, wait_returns_once_the_others_are_blocked_and_leaves_the_clock) {
    const auto taken = time_taken([] {
        const gort::chan<void> proceed;
        std::atomic<int> stage = 0;
        gort::go([&] {
            std::this_thread::sleep_for(2ms);
            stage = 1;
            static_cast<void>(proceed.recv());
            gort::after_func(0s, [&] { stage = 2; });
        });
        gort::testing::wait();
        EXPECT_EQ(stage, 1);
        proceed.close();
        gort::testing::wait();
        EXPECT_EQ(stage, 2);
    });
    EXPECT_EQ(taken, 0s);
}

/// A member waits in `block` until the outside calls `unblock`. Meanwhile a timer is pending, and must not fire.
template <class Block, class Unblock>
void expect_time_to_stand_still(Block block, Unblock unblock) {
    gort::latch started(1);
    const std::jthread outside([&] {
        started.wait();
        std::this_thread::sleep_for(5ms);
        unblock();
    });
    const auto taken = time_taken([&] {
        gort::after_func(1s, [] {});
        started.count_down();
        block();
    });
    EXPECT_EQ(taken, 0s);
}

TEST_PROCS(virtual_time, waits_that_the_outside_may_end_are_not_durable) {
    const gort::chan<int> outer;
    expect_time_to_stand_still([&] { EXPECT_EQ(outer.recv(), 1); }, [&] { outer.send(1); });
    expect_time_to_stand_still([&] { outer.send(2); }, [&] { EXPECT_EQ(outer.recv(), 2); });
    expect_time_to_stand_still(
        [&] { EXPECT_EQ(gort::select(gort::on_recv(outer), gort::on_recv(gort::after(1h))), 0U); },
        [&] { outer.send(3); });
    gort::mutex mutex;
    mutex.lock();
    expect_time_to_stand_still([&] { const std::lock_guard lock(mutex); }, [&] { mutex.unlock(); });
}

TEST(virtual_time, a_lock_held_outside_is_no_deadlock_for_a_wait_with_a_context) {
    gort::mutex mutex;
    mutex.lock();
    std::jthread outside;
    EXPECT_NO_THROW(virtual_time([&] {
        const auto source = gort::with_cancel(gort::background());
        outside = std::jthread([&] {
            std::this_thread::sleep_for(5ms);
            mutex.unlock();
        });
        mutex.lock(source.context());
        mutex.unlock();
    }));
}

TEST_PROCS(virtual_time, bubbles_side_by_side_keep_their_own_clocks) {
    gort::wait_group tests;
    for (int index = 1; index <= 8; ++index) {
        tests.go([index] {
            for (int round = 0; round < scaled(200); ++round) {
                EXPECT_EQ(time_taken([&] { gort::run([&] { gort::sleep_for(index * 1h); }); }), index * 1h);
            }
        });
    }
}

TEST(virtual_time, waits_for_goroutines_that_outlive_the_function) {
    bool has_finished = false;
    virtual_time([&] {
        gort::go([&] {
            std::this_thread::sleep_for(2ms);
            has_finished = true;
        });
    });
    EXPECT_TRUE(has_finished);
}

TEST(virtual_time, passes_on_the_result_or_the_exception) {
    EXPECT_EQ(*virtual_time([] { return std::make_unique<int>(7); }), 7);
    EXPECT_THROW(virtual_time([] { throw std::range_error("from inside"); }), std::range_error);
}

TEST(virtual_time, misuse_throws) {
    EXPECT_THROW(gort::testing::wait(), std::logic_error);
    virtual_time([] { EXPECT_THROW(virtual_time([] {}), std::logic_error); });
    std::atomic<int> refusals = 0;
    virtual_time([&] {
        gort::mutex keeps_bubble_busy;
        keeps_bubble_busy.lock();
        gort::wait_group all;
        all.go([&] { const std::lock_guard lock(keeps_bubble_busy); });
        for (int waiter = 0; waiter < 2; ++waiter) {
            all.go([&] {
                try {
                    gort::testing::wait();
                } catch (const std::logic_error&) {
                    ++refusals;
                    keeps_bubble_busy.unlock();
                }
            });
        }
    });
    EXPECT_EQ(refusals, 1);
}

// These leave goroutines behind, so each has a process of its own.

std::string output_of(const std::string& mode) {
    const auto result = gort::test::run_program("lock_misuse", {.arguments = {mode}});
    EXPECT_EQ(result.exit_code, 0) << result;
    return result.out;
}

TEST(virtual_time, a_deadlock_throws_and_says_what_is_blocked) {
    EXPECT_THAT(output_of("bubble_deadlock"),
                HasSubstr("all goroutines are blocked, and no timer is pending: 2 on a channel or in a select\n"));
}

TEST(virtual_time, a_ticker_reader_that_outlives_the_root_is_reported_and_not_run) {
    EXPECT_THAT(output_of("bubble_ticker"),
                HasSubstr("left goroutines blocked: 1 on a channel or in a select\n3 ticks"));
}

TEST(virtual_time, a_goroutine_left_blocked_never_runs_again) {
    EXPECT_THAT(output_of("bubble_frozen"), HasSubstr("left goroutines blocked: 1 asleep\nstill frozen"));
}

TEST(virtual_time, an_exception_goes_before_the_goroutines_that_it_left) {
    EXPECT_EQ(output_of("bubble_exception"), "the real cause\n");
}

TEST(virtual_time, using_its_channels_and_timers_outside_is_fatal) {
    for (const char* mode : {"outside_send", "outside_try_recv", "outside_close", "outside_select", "outside_reset",
                             "outside_reset_call", "other_bubble"}) {
        const auto result = gort::test::run_program("lock_misuse", {.arguments = {mode}});
        EXPECT_EQ(result.signal, SIGABRT) << mode << result;
        EXPECT_THAT(result.err, HasSubstr("fatal error: a channel or a timer that was made in gort::testing::virt"));
    }
}

TEST(virtual_time, its_timers_and_contexts_may_be_destroyed_outside) {
    auto ticker = virtual_time([] { return gort::ticker(1s); });
    const auto source = virtual_time([] { return gort::with_timeout(gort::background(), 1h); });
    EXPECT_EQ(time_taken([] { gort::sleep_for(2h); }), 2h);
    EXPECT_TRUE(ticker.stop());
    source.cancel();
    EXPECT_EQ(source.context().err(), gort::errc::canceled);
}

}  // namespace virtual_time_test
