// wake_up_test.cpp: a timed wait is woken once, and on time without spinning.
#include <algorithm>
#include <chrono>
#include <ctime>
#include <mutex>

#include "sync/lock_support.hpp"

namespace wake_up_test {

using namespace std::chrono_literals;

/// `signal()` comes at the very moment when `wait(limit)` runs out. Neither may end the sleep that follows.
template <class Signal, class Wait>
void expect_one_wake_up(Signal signal, Wait wait) {
    gort::wait_group signaller;
    signaller.go([&] {
        gort::sleep_for(1s);
        signal();
    });
    wait(1s);
    const gort::time_point start = gort::now();
    gort::sleep_for(1h);
    EXPECT_EQ(gort::now() - start, 1h);
}

template <class Round>
void repeat_in_virtual_time(Round round) {
    gort::testing::virtual_time([&] {
        for (int count = 0; count < 100; ++count) round();
    });
}

TEST_PROCS(wake_up, a_send_that_ties_with_a_selects_timeout_ends_no_later_wait) {
    repeat_in_virtual_time([] {
        const gort::chan<void> signals;
        bool was_sent = false;
        std::size_t chosen = 0;
        expect_one_wake_up([&] { was_sent = signals.try_send(); },
                           [&](auto limit) { chosen = gort::select(gort::on_recv(signals), gort::on_timeout(limit)); });
        EXPECT_EQ(chosen == 0, was_sent);
    });
}

TEST_PROCS(wake_up, nor_does_a_notification_that_ties_with_a_time_out) {
    repeat_in_virtual_time([] {
        gort::mutex mutex;
        gort::condition_variable condition;
        std::unique_lock lock(mutex);
        expect_one_wake_up([&] { condition.notify_one(); }, [&](auto limit) { condition.wait_for(lock, limit); });
    });
}

template <class Mutex>
void unlock_as_a_timed_lock_runs_out() {
    Mutex mutex;
    mutex.lock();
    bool was_locked = false;
    expect_one_wake_up([&] { mutex.unlock(); }, [&](auto limit) { was_locked = mutex.try_lock_for(limit); });
    EXPECT_NE(mutex.try_lock(), was_locked);
    mutex.unlock();
}

TEST_PROCS(wake_up, nor_does_an_unlock_that_ties_with_a_timed_lock) {
    repeat_in_virtual_time(unlock_as_a_timed_lock_runs_out<gort::mutex>);
    repeat_in_virtual_time(unlock_as_a_timed_lock_runs_out<gort::shared_mutex>);
}

// A busy machine makes a sleep longer and leaves its CPU time alone, so it cannot fail these two.

TEST(short_sleeps, are_not_rounded_up_to_a_millisecond_in_the_poller) {
    if (gort::test::under_emulator) GTEST_SKIP() << "a wake-up is too dear here";
    const gort::pipe_ends ends = gort::pipe();
    gort::wait_group reader;
    reader.go([&] { ends.reader.wait_readable(); });
    gort::sleep_for(10ms);
    gort::run([] {
        for (int quick_sleeps = 0; quick_sleeps < 100;) {  // The watchdog ends this if every sleep is rounded up.
            const gort::time_point start = gort::now();
            gort::sleep_for(200us);
            quick_sleeps += gort::now() - start < 1ms ? 1 : 0;
        }
    });
    ends.writer.write("!");
}

TEST(short_sleeps, do_not_spin) {
    if (gort::test::under_sanitizer || gort::test::under_emulator) GTEST_SKIP() << "a wake-up is too dear here";
    constexpr int count = 200;
    constexpr auto length = 900us;
    const std::clock_t start = std::clock();
    gort::run([&] {
        for (int round = 0; round < count; ++round) gort::sleep_for(length);
    });
    const std::chrono::duration<double> used(static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC);
    EXPECT_LT(used, count * length / 2);
}

}  // namespace wake_up_test
