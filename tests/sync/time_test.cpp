// time_test.cpp: sleeps, timers, tickers and after_func, on the real clock. No test bounds how late one may be.
#include <gtest/gtest.h>
#include <gort/gort.hpp>

#include <atomic>
#include <limits>
#include <memory>
#include <vector>

#include "channel_waiters.hpp"
#include "support/random.hpp"
#include "support/scale.hpp"

namespace time_test {

using namespace std::chrono_literals;
using gort::detail::never;
using gort::detail::to_nanoseconds;
using gort::test::await_waiters;
using gort::test::scaled;
using real_seconds = std::chrono::duration<double>;

static_assert(to_nanoseconds(std::chrono::hours::max()) == never && to_nanoseconds(std::chrono::hours::min()) == 0);
static_assert(to_nanoseconds(std::chrono::duration<std::uint64_t, std::nano>::max()) == never);
static_assert(to_nanoseconds(real_seconds(1e300)) == never && to_nanoseconds(real_seconds(0.5)) == 500'000'000);
static_assert(to_nanoseconds(real_seconds(std::numeric_limits<double>::infinity())) == never);
static_assert(to_nanoseconds(std::chrono::duration<int, std::pico>(1001)) == 2, "rounds up");

TEST_PROCS_CALLERS(time, short_sleeps_are_never_early) {
    for (const auto length : {1us, 20us, 50us, 100us, 1100us}) {
        for (int round = 0; round < 5; ++round) {
            const auto start = gort::now();
            round % 2 == 0 ? gort::sleep_for(length) : gort::sleep_until(start + length);
            ASSERT_GE(gort::now() - start, length);
        }
    }
}

TEST_CALLERS(time, takes_floating_point_durations_and_deadlines) {
    const auto start = gort::now();
    gort::sleep_for(0.5ms);
    gort::sleep_until(gort::now() + 0.0005s);
    gort::sleep_for(real_seconds(std::numeric_limits<double>::quiet_NaN()));
    gort::promise<void> unfulfilled;
    EXPECT_EQ(unfulfilled.get_future().wait_until(gort::now() + 0.5ms), std::future_status::timeout);
    EXPECT_GE(gort::now() - start, 1500us);
}

TEST_CALLERS(time, zero_and_negative_durations_fire) {
    for (const auto delay : {0h, -1h, std::chrono::hours::min()}) {
        gort::sleep_for(delay);
        EXPECT_TRUE(gort::after(delay).try_recv());
        const gort::timer timer(delay);
        EXPECT_TRUE(timer.chan().recv());
        const gort::chan<void> called;
        gort::after_func(delay, [called] { called.close(); });
        called.recv();
    }
    gort::sleep_until(gort::time_point::min());
}

TEST_CALLERS(time, the_largest_duration_never_fires_nor_harms_others) {
    gort::timer timer(std::chrono::nanoseconds::max());
    const gort::ticker ticker(std::chrono::years::max());
    const auto call = gort::after_func(real_seconds::max(), [] { FAIL(); });
    EXPECT_EQ(gort::select(gort::on_recv(timer.chan()), gort::on_recv(ticker.chan()), gort::on_recv(gort::after(2ms)),
                           gort::on_timeout(std::chrono::seconds::max())),
              2);
    EXPECT_TRUE(timer.stop());
    EXPECT_TRUE(call.stop());
}

TEST_PROCS(time, timers_fire_in_deadline_order_and_never_early) {
    auto random = gort::test::seeded_random();
    const auto start = gort::now();
    std::vector<gort::recv_chan<gort::time_point>> timers;
    for (int index = 0; index < 40; ++index) timers.push_back(gort::after(index * 200us));
    gort::wait_group group;
    for (std::size_t index = 2 + random() % 2; index < timers.size(); index += 2) {
        group.go([&, index] {
            const gort::time_point due = *timers[index].recv();
            EXPECT_GE(due, start + index * 200us);
            EXPECT_GE(gort::now(), due);
            EXPECT_TRUE(timers[index - 1].try_recv());
        });
    }
}

TEST_PROCS_CALLERS(timer, reset_to_an_earlier_time_wakes_an_idle_runtime) {
    gort::timer timer(1h);
    auto waiter = gort::async([&] { return timer.chan().recv(); });
    await_waiters(timer.chan(), 1);
    gort::sleep_for(3ms);
    const auto start = gort::now();
    EXPECT_TRUE(timer.reset(1ms));
    EXPECT_GE(waiter.get(), start + 1ms);
    EXPECT_FALSE(timer.reset(1h));
}

TEST_CALLERS(timer, nothing_stale_arrives_after_stop_or_reset) {
    gort::timer timer(0s);
    gort::ticker ticker(1us);
    gort::sleep_for(200us);
    EXPECT_EQ(timer.chan().size() + timer.chan().capacity(), 0);
    EXPECT_TRUE(timer.reset(1h));
    ticker.reset(1h);
    EXPECT_FALSE(timer.chan().try_recv() || ticker.chan().try_recv());
    timer.reset(0s);
    ticker.reset(1us);
    gort::sleep_for(200us);
    EXPECT_TRUE(timer.stop());
    EXPECT_FALSE(timer.stop());
    ticker.stop();
    EXPECT_EQ(gort::select(gort::on_recv(timer.chan()), gort::on_recv(ticker.chan()), gort::on_timeout(1ms)), 2);
}

TEST_PROCS_CALLERS(timer, stop_racing_expiry_is_true_exactly_when_nothing_is_delivered) {
    auto random = gort::test::seeded_random();
    for (int round = 0; round < 20 + scaled(200); ++round) {
        const gort::chan<void> stopped;
        const gort::chan<void> called(1);
        const std::chrono::microseconds delay(random() % 100);
        gort::timer timer(delay);
        const auto call = gort::after_func(delay, [called] { called.send(); });
        auto receiver = gort::async([&] { return gort::select(gort::on_recv(timer.chan()), gort::on_recv(stopped)); });
        gort::sleep_for(std::chrono::microseconds(random() % 100));
        const bool was_stopped = timer.stop();
        const bool was_prevented = call.stop();
        stopped.close();
        ASSERT_EQ(receiver.get() == 1, was_stopped);
        ASSERT_NE(was_prevented ? called.try_recv() : called.recv(), was_prevented);
    }
}

TEST_CALLERS(timer, a_late_receiver_sees_the_due_time) {
    const auto before = gort::now();
    const gort::timer timer(1ms);
    const auto behind = gort::now();
    gort::sleep_for(5ms);
    const gort::time_point due = *timer.chan().recv();
    EXPECT_GE(due, before + 1ms);
    EXPECT_LE(due, behind + 1ms);
}

TEST(timer, is_stopped_by_its_destructor_and_by_assignment_but_not_by_a_move) {
    gort::timer first(0s);
    gort::timer second(0s);
    const auto replaced = first.chan();
    const auto kept = second.chan();
    first = std::move(second);
    EXPECT_FALSE(replaced.try_recv());
    EXPECT_TRUE(kept.try_recv());
    EXPECT_THROW(second.reset(1s), std::logic_error);
    first.reset(0s);
    static_cast<void>(gort::timer(std::move(first)));
    EXPECT_FALSE(kept.try_recv());
}

TEST_PROCS_CALLERS(ticker, keeps_its_phase_and_gives_a_slow_reader_no_burst) {
    const gort::ticker ticker(1ms);
    const gort::time_point first = *ticker.chan().recv();
    gort::sleep_for(6ms);
    const auto resumed = gort::now();
    const gort::time_point held = *ticker.chan().recv();
    const gort::time_point next = *ticker.chan().recv();
    EXPECT_GT(held, first);
    EXPECT_GT(next, resumed);
    EXPECT_EQ((next - first) % 1ms, 0ns);
}

TEST(ticker, refuses_a_period_that_is_not_positive) {
    EXPECT_THROW(static_cast<void>(gort::ticker(0s)), std::invalid_argument);
    gort::ticker ticker(1h);
    EXPECT_THROW(ticker.reset(-1s), std::invalid_argument);
}

TEST_PROCS_CALLERS(after_func, runs_in_a_new_goroutine_and_again_after_reset) {
    const gort::chan<std::uint64_t> ids;
    const auto call = gort::after_func(1h, [ids, owned = std::make_unique<int>()] { ids.send(gort::id()); });
    EXPECT_TRUE(call.reset(100us));
    const auto first = ids.recv();
    EXPECT_NE(first, gort::id());
    EXPECT_FALSE(call.stop());
    EXPECT_FALSE(call.reset(0s));
    EXPECT_NE(ids.recv(), first);
}

TEST_CALLERS(after_func, frees_its_function_once_stopped_or_run) {
    const auto shared = std::make_shared<int>();
    EXPECT_TRUE(gort::after_func(1h, [shared] {}).stop());
    EXPECT_EQ(shared.use_count(), 1);
    gort::after_func({.name = "later"}, 100us, [shared] {});
    gort::test::poll_until([&] { return shared.use_count() == 1; });
}

}  // namespace time_test
