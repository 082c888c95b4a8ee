#include "lock_support.hpp"

namespace condition_variable_test {

using namespace std::chrono_literals;
using namespace gort::test;
using gort::testing::virtual_time;

constinit gort::condition_variable constant_condition;

/// Runs a function in the gap between a waiter's arrival and its parking.
struct hooked_lock {
    void lock() { ++locks; }
    void unlock() const { on_unlock(); }

    std::function<void()> on_unlock;
    int locks = 0;
};

/// Waiters, in virtual time, that each wait once and then add their name to `woken`.
struct waiting_room {
    void admit(char name) {
        start_and_settle(waiters, [this, name] {
            std::unique_lock lock(mutex);
            condition.wait(lock);
            woken += name;
        });
    }

    std::string woken_by_now() {
        gort::testing::wait();
        return woken;
    }

    gort::mutex mutex;
    gort::condition_variable condition;
    std::string woken;
    gort::wait_group waiters;
};

TEST_PROCS(condition_variable, notify_one_wakes_the_oldest_and_a_later_waiter_cannot_steal_it) {
    virtual_time([] {
        waiting_room room;
        room.condition.notify_one();  // Not remembered.
        room.admit('a');
        room.admit('b');
        EXPECT_EQ(room.woken_by_now(), "");
        room.condition.notify_one();
        room.admit('c');
        EXPECT_EQ(room.woken_by_now(), "a");
        room.condition.notify_one();
        EXPECT_EQ(room.woken_by_now(), "ab");
        room.condition.notify_one();
    });
}

TEST_PROCS(condition_variable, notify_all_wakes_each_present_waiter_once) {
    virtual_time([] {
        waiting_room room;
        for (int count = 0; count < 5; ++count) room.admit('a');
        room.condition.notify_all();
        room.admit('b');
        EXPECT_EQ(room.woken_by_now(), "aaaaa");
        room.condition.notify_all();
    });
}

TEST(condition_variable, gives_up_exactly_at_its_limits_and_holds_the_lock_again) {
    virtual_time([] {
        gort::mutex mutex;
        gort::condition_variable condition;
        std::unique_lock lock(mutex);
        const auto start = gort::now();
        EXPECT_EQ(condition.wait_for(lock, 0s), std::cv_status::timeout);
        EXPECT_EQ(condition.wait_for(lock, 1h), std::cv_status::timeout);
        EXPECT_EQ(condition.wait_until(lock, start + 2h), std::cv_status::timeout);
        EXPECT_FALSE(beats_context(1h, [&](const gort::context& ctx) { condition.wait(ctx, lock); }));
        expect_refusal_when_canceled([&](const gort::context& ctx) { condition.wait(ctx, lock); });
        expect_refusal_when_canceled([&](const gort::context& ctx) { condition.wait(ctx, lock, [] { return true; }); });
        gort::after_func(30min, [&] { condition.notify_all(); });  // Must not start the hour again.
        EXPECT_FALSE(condition.wait_for(lock, 1h, [] { return false; }));
        EXPECT_EQ(gort::now() - start, 4h);
        EXPECT_TRUE(condition.wait_until(lock, start + 5h, [&] { return gort::now() == start + 5h; }));
        EXPECT_FALSE(mutex.try_lock());
    });
}

TEST(condition_variable, a_notification_before_the_waiter_has_parked_counts) {
    hooked_lock lock{[] { constant_condition.notify_one(); }};
    constant_condition.wait(lock);
    EXPECT_EQ(constant_condition.wait_for(lock, 0s), std::cv_status::no_timeout);

    const auto source = gort::with_cancel(gort::background());
    lock.on_unlock = [&] {
        constant_condition.notify_one();
        source.cancel();
    };
    EXPECT_NO_THROW(constant_condition.wait(source.context(), lock));
    EXPECT_EQ(lock.locks, 3);
}

TEST(condition_variable, an_unlock_that_throws_leaves_no_waiter_behind) {
    virtual_time([] {
        waiting_room room;
        std::unique_lock not_held(room.mutex, std::defer_lock);
        EXPECT_THROW(room.condition.wait(not_held), std::system_error);
        room.admit('a');
        room.condition.notify_one();
        EXPECT_EQ(room.woken_by_now(), "a");
    });
}

TEST_PROCS(condition_variable, works_with_a_standard_mutex) {
    std::mutex mutex;
    gort::condition_variable changed;
    int turn = 0;
    contend(4, [&](int index, std::mt19937_64& /*random*/) {
        for (int round = 0; round < 100; ++round) {
            std::unique_lock lock(mutex);
            changed.wait(lock, [&] { return turn % 4 == index; });
            ++turn;
            changed.notify_all();
        }
    });
    EXPECT_EQ(turn, 400);
}

TEST_PROCS(condition_variable, a_notification_that_races_a_limit_wakes_exactly_one) {
    contend(4, [](int /*index*/, std::mt19937_64& random) {
        gort::mutex mutex;
        gort::condition_variable condition;
        for (int round = 0; round < scaled(1000); ++round) {
            bool has_hasty_been_notified = false;
            bool has_patient_been_notified = false;
            gort::semaphore arrived(0);
            gort::wait_group patient;
            auto hasty = gort::async([&, limit = brief(random)] {
                std::unique_lock lock(mutex);
                arrived.release();
                has_hasty_been_notified =
                    round % 2 == 0 ? condition.wait_for(lock, limit) == std::cv_status::no_timeout
                                   : beats_context(limit, [&](const gort::context& ctx) { condition.wait(ctx, lock); });
            });
            arrived.acquire();
            patient.go([&] {
                std::unique_lock lock(mutex);
                arrived.release();
                condition.wait(lock);
                has_patient_been_notified = true;
            });
            arrived.acquire();
            std::unique_lock{mutex}.unlock();
            condition.notify_one();
            hasty.get();
            if (has_hasty_been_notified) {
                const std::lock_guard lock(mutex);
                EXPECT_FALSE(has_patient_been_notified);
                condition.notify_one();
            }
            patient.wait();  // Hangs if the notification was lost.
        }
    });
}

TEST_PROCS(condition_variable, may_be_destroyed_as_soon_as_all_waiters_are_notified) {
    contend(4, [](int /*index*/, std::mt19937_64& random) {
        for (int round = 0; round < scaled(1000); ++round) {
            auto condition = std::make_unique<gort::condition_variable>();
            gort::latch arrived(3);
            gort::wait_group waiters;
            for (const auto limit : {brief(random), brief(random), std::chrono::nanoseconds::max()}) {
                waiters.go([&, limit, &shared = *condition] {
                    hooked_lock lock{[&] {
                        arrived.count_down();
                        if (round % 2 == 0) gort::yield();
                    }};
                    shared.wait_for(lock, limit);
                    EXPECT_EQ(lock.locks, 1);
                });
            }
            arrived.wait();
            condition->notify_all();
            condition.reset();
        }
    });
}

}  // namespace condition_variable_test
