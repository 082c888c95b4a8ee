// await_test.cpp: channels, select, sleeps, futures and locks, awaited.
#include <gort/co.hpp>

#include <atomic>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>
#include <system_error>

#include "co/suspension.hpp"
#include "support/procs.hpp"
#include "support/scale.hpp"

namespace await_test {

using namespace std::chrono_literals;
namespace co = gort::co;
using co::task;
using gort::context;
using gort::detail::activity;
using gort::test::watched_task;

/// Checks that `co_await wait()` gives up its stack, and goes on after `release()`.
template <class Wait, class Release>
void expect_stackless(activity reason, Wait wait, Release release) {
    watched_task waiter([&]() -> task<void> { co_await wait(); });
    waiter.await_suspension(reason);
    release();
    waiter.get();
}

/// Checks that `co_await wait(ctx)` throws when it is cancelled while it waits, and when it has been before.
template <class Wait>
void expect_cancelable(activity reason, Wait wait) {
    const gort::cancel_source source = gort::with_cancel(gort::background());
    const auto attempt = [&]() -> task<std::error_code> {
        try {
            co_await wait(source.context());
        } catch (const std::system_error& error) {
            co_return error.code();
        }
        co_return std::error_code();
    };
    watched_task waiter(attempt);
    waiter.await_suspension(reason);
    source.cancel();
    EXPECT_EQ(waiter.get(), gort::errc::canceled);
    EXPECT_EQ(gort::run(attempt), gort::errc::canceled);
}

TEST_PROCS(await_channel, both_sides_wait_without_a_stack) {
    const gort::chan<int> numbers;
    const gort::recv_chan<int> nil;
    const int seven = 7;
    expect_stackless(activity::chan_receive, [&] { return co::recv(numbers); }, [&] { numbers.send(1); });
    expect_stackless(
        activity::chan_send, [&] { return co::send(numbers, seven); }, [&] { EXPECT_EQ(numbers.recv(), 7); });
    expect_cancelable(activity::chan_receive, [&](const context& ctx) { return co::recv(ctx, numbers); });
    expect_cancelable(activity::chan_send, [&](const context& ctx) { return co::send(ctx, numbers, seven); });
    expect_cancelable(activity::chan_receive_nil, [&](const context& ctx) { return co::recv(ctx, nil); });
    EXPECT_EQ(numbers.try_recv(), std::nullopt);
}

TEST_PROCS(await_channel, tasks_and_stackful_goroutines_lose_no_value_between_them) {
    const long count = gort::test::scaled(10'000L);
    for (const int capacity : {0, 1, 16}) {
        const gort::chan<long> numbers(capacity);
        const gort::cancel_source unused = gort::with_cancel(gort::background());
        std::atomic<long> total = 0;
        gort::wait_group receivers;
        gort::wait_group senders;
        receivers.go([&] {
            for (const long value : numbers) total += value;
        });
        receivers.go([&]() -> task<void> {
            while (const auto value = co_await co::recv(numbers)) total += *value;
        });
        receivers.go([&]() -> task<void> {
            for (std::optional<long> value = 0; value;) {
                total += std::exchange(*value, 0);
                co_await co::select(unused.context(), gort::on_recv(numbers, value), gort::on_timeout(5us));
            }
        });
        senders.go([&]() -> task<void> {
            for (long value = 0; value < count; ++value) co_await co::send(numbers, value);
        });
        senders.go([&]() -> task<void> {
            for (long value = 0; value < count; ++value) co_await co::send(unused.context(), numbers, value + 1);
        });
        senders.wait();
        numbers.close();
        receivers.wait();
        EXPECT_EQ(total, count * count);
    }
}

TEST_PROCS(await_channel, an_lvalue_is_copied_and_a_temporary_is_destroyed_once) {
    const auto token = std::make_shared<int>(1);
    const gort::chan<std::shared_ptr<int>> tokens;
    const gort::chan<std::string> texts(1);
    gort::future<void> sender = gort::async([&]() -> task<void> {
        std::shared_ptr<int> kept = token;
        co_await co::send(tokens, kept);
        EXPECT_EQ(kept, token);
        co_await co::send(tokens, std::shared_ptr<int>(token));
        co_await co::select(gort::on_send(tokens, std::shared_ptr<int>(token)));
        co_await co::send(texts, "a literal that is too long to lie within a string");
    });
    for (int each = 0; each < 3; ++each) EXPECT_EQ(tokens.recv(), token);
    sender.get();
    EXPECT_EQ(token.use_count(), 1);
    EXPECT_EQ(texts.recv(), "a literal that is too long to lie within a string");
}

TEST_PROCS(await_channel, a_close_fails_a_waiting_send_and_leaves_its_value) {
    const gort::chan<std::unique_ptr<int>> owned;
    auto value = std::make_unique<int>(1);
    watched_task sender([&]() -> task<void> { co_await co::send(owned, std::move(value)); });
    sender.await_suspension(activity::chan_send);
    owned.close();
    EXPECT_THROW(sender.get(), gort::closed_channel);
    EXPECT_THROW(gort::run([&]() -> task<void> { co_await co::send(gort::background(), owned, std::move(value)); }),
                 gort::closed_channel);
    EXPECT_NE(value, nullptr);
    EXPECT_FALSE(gort::run([&]() -> task<bool> { co_return (co_await co::recv(owned)).has_value(); }));
}

struct unmovable_in_practice {
    unmovable_in_practice() = default;
    // NOLINTNEXTLINE(performance-noexcept-move-constructor)
    unmovable_in_practice(unmovable_in_practice&& other) {
        if (other.refuses) throw std::range_error("no move");
    }

    bool refuses = false;
};

TEST_PROCS(await_channel, a_move_that_throws_after_the_wait_reaches_the_task) {
    for (const bool has_context : {false, true}) {
        const gort::chan<unmovable_in_practice> full(1);
        full.send(unmovable_in_practice());
        watched_task sender([&]() -> task<void> {
            unmovable_in_practice value;
            value.refuses = true;
            if (has_context) co_await co::send(gort::background(), full, std::move(value));
            if (!has_context) co_await co::send(full, std::move(value));
        });
        sender.await_suspension(activity::chan_send);
        EXPECT_TRUE(full.recv().has_value());
        EXPECT_THROW(sender.get(), std::range_error);
    }
}

TEST_PROCS(await_select, the_ready_case_runs_and_gives_its_index) {
    const gort::chan<int> idle;
    const gort::chan<int> busy;
    watched_task chooser([&]() -> task<int> {
        int seen = 0;
        const std::size_t by_default = co_await co::select(gort::on_recv(idle), gort::otherwise());
        const std::size_t by_timeout = co_await co::select(gort::on_timeout(0us), gort::on_recv(idle));
        const std::size_t by_value =
            co_await co::select(gort::on_send(idle, 1), gort::on_timeout(1h),
                                gort::on_recv(busy, [&](std::optional<int> value) { seen = value.value(); }));
        EXPECT_EQ(by_default, 1U);
        EXPECT_EQ(by_timeout, 0U);
        EXPECT_EQ(by_value, 2U);
        co_return seen;
    });
    chooser.await_suspension(activity::select);
    busy.send(5);
    EXPECT_EQ(chooser.get(), 5);
    auto never_ready = gort::on_recv(idle);
    expect_cancelable(activity::select, [&](const context& ctx) { return co::select(ctx, never_ready); });
}

TEST_PROCS(await_select, a_selector_is_awaited_again_and_again) {
    const gort::chan<int> numbers;
    std::optional<int> value;
    gort::selector cases;
    cases.add(gort::on_recv(numbers, value));
    for (const int sent : {1, 2}) {
        expect_stackless(activity::select, [&] { return co::wait(cases); }, [&] { numbers.send(sent); });
        EXPECT_EQ(value, sent);
    }
    expect_cancelable(activity::select, [&](const context& ctx) { return co::wait(ctx, cases); });
}

TEST_PROCS(await_sleep, it_is_never_early_and_can_be_canceled) {
    const gort::time_point start = gort::now();
    gort::run([&]() -> task<void> {
        co_await co::sleep_for(-1h);
        co_await co::sleep_for(1ms);
        EXPECT_GE(gort::now() - start, 1ms);
        co_await co::sleep_until(start + 3ms);
        EXPECT_GE(gort::now() - start, 3ms);
    });
    expect_cancelable(activity::sleep, [](const context& ctx) { return co::sleep_for(ctx, 1h); });
    expect_cancelable(activity::sleep, [&](const context& ctx) { return co::sleep_until(ctx, start + 1h); });
}

TEST_PROCS(await_future, it_gives_the_result_or_the_exception) {
    gort::promise<std::unique_ptr<int>> promised;
    auto result = promised.get_future();
    expect_cancelable(activity::chan_receive, [&](const context& ctx) { return co::get(ctx, result); });
    expect_cancelable(activity::chan_receive, [&](const context& ctx) { return co::wait(ctx, result); });
    expect_stackless(
        activity::chan_receive, [&] { return co::wait(result); },
        [&] { promised.set_value(std::make_unique<int>(4)); });
    const auto take = [&]() -> task<std::unique_ptr<int>> { co_return co_await co::get(result); };
    EXPECT_EQ(*gort::run(take), 4);
    EXPECT_THROW(gort::run(take), std::future_error);
    EXPECT_THROW(gort::run([]() -> task<void> { co_await co::get(gort::async([] { throw std::range_error("no"); })); }),
                 std::range_error);
}

TEST_PROCS(await_lock, each_kind_waits_without_a_stack) {
    gort::mutex plain;
    plain.lock();
    expect_cancelable(activity::mutex_lock, [&](const context& ctx) { return co::lock(ctx, plain); });
    expect_stackless(activity::mutex_lock, [&] { return co::lock(plain); }, [&] { plain.unlock(); });
    EXPECT_FALSE(plain.try_lock());
    plain.unlock();

    gort::shared_mutex shared;
    shared.lock();
    const activity reading = activity::shared_mutex_lock_shared;
    expect_cancelable(reading, [&](const context& ctx) { return co::lock_shared(ctx, shared); });
    expect_stackless(reading, [&] { return co::lock_shared(shared); }, [&] { shared.unlock(); });
    expect_cancelable(activity::shared_mutex_lock, [&](const context& ctx) { return co::lock(ctx, shared); });
    expect_stackless(activity::shared_mutex_lock, [&] { return co::lock(shared); }, [&] { shared.unlock_shared(); });
    EXPECT_FALSE(shared.try_lock_shared());
    shared.unlock();

    gort::semaphore permits(0);
    expect_cancelable(activity::semaphore, [&](const context& ctx) { return co::acquire(ctx, permits); });
    expect_stackless(activity::semaphore, [&] { return co::acquire(permits); }, [&] { permits.release(); });
    EXPECT_FALSE(permits.try_acquire());
}

TEST_PROCS(await_lock, a_mutex_excludes_across_awaits) {
    gort::mutex guard;
    int count = 0;
    gort::wait_group all;
    for (int each = 0; each < 20; ++each) {
        all.go([&]() -> task<void> {
            for (int round = 0; round < 50; ++round) {
                co_await co::lock(guard);
                const std::lock_guard held(guard, std::adopt_lock);
                const int before = count;
                co_await co::yield();
                count = before + 1;
            }
        });
    }
    all.wait();
    EXPECT_EQ(count, 1000);
}

TEST_PROCS(await_join, latches_and_groups_wait_without_a_stack) {
    gort::latch one(1);
    expect_cancelable(activity::latch, [&](const context& ctx) { return co::wait(ctx, one); });
    expect_stackless(activity::latch, [&] { return co::wait(one); }, [&] { one.count_down(); });

    gort::wait_group counted;
    counted.add();
    expect_cancelable(activity::wait_group, [&](const context& ctx) { return co::wait(ctx, counted); });
    expect_stackless(activity::wait_group, [&] { return co::wait(counted); }, [&] { counted.done(); });

    const gort::chan<void> release;
    gort::group members;
    members.go([&] {
        release.recv();
        throw std::range_error("failed");
    });
    expect_cancelable(activity::wait_group, [&](const context& ctx) { return co::wait(ctx, members); });
    EXPECT_THROW(expect_stackless(
                     activity::wait_group, [&] { return co::wait(members); }, [&] { release.close(); }),
                 std::range_error);
}

struct other_mutex : gort::mutex {};

template <class Lock>
void expect_wait_relocks() {
    typename Lock::mutex_type guard;
    gort::condition_variable changed;
    bool is_ready = false;
    watched_task waiter([&]() -> task<bool> {
        Lock held(guard);
        co_await co::wait(changed, held, [&] { return is_ready; });
        co_return is_ready&& held.owns_lock();
    });
    waiter.await_suspension(activity::condition_wait);
    changed.notify_one();
    {
        const std::lock_guard held(guard);
        is_ready = true;
        changed.notify_all();
    }
    EXPECT_TRUE(waiter.get());
}

TEST_PROCS(await_condition, the_lock_is_held_again_afterwards) {
    expect_wait_relocks<std::unique_lock<gort::mutex>>();
    expect_wait_relocks<std::shared_lock<gort::shared_mutex>>();
    expect_wait_relocks<std::unique_lock<other_mutex>>();

    gort::mutex guard;
    gort::condition_variable changed;
    guard.lock();
    expect_cancelable(activity::condition_wait, [&](const context& ctx) { return co::wait(ctx, changed, guard); });
    EXPECT_FALSE(guard.try_lock());
    guard.unlock();
}

}  // namespace await_test
