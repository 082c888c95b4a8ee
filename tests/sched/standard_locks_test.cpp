// The C and C++ libraries' own locks, held across a park.
#include <gtest/gtest.h>
#include <pthread.h>
#include <threads.h>

#include <atomic>
#include <cerrno>
#include <condition_variable>
#include <cstdio>
#include <functional>
#include <future>
#include <mutex>
#include <shared_mutex>
#include <vector>

#include <gort/gort.hpp>

#include "support/migration.hpp"
#include "support/procs.hpp"
#include "support/scale.hpp"

namespace standard_locks_test {

using namespace std::chrono_literals;
using gort::test::migration;
using gort::test::under_tsan;

/// While it holds the lock a goroutine stays on its thread, and afterwards it is free to move.
void expect_thread_bound(const char* form, const std::function<bool()>& take, const std::function<void()>& drop) {
    gort::run([&] {
        migration mover;
        ASSERT_TRUE(take()) << form;
        for (int round = 0; round < 3; ++round) EXPECT_FALSE(mover.attempt()) << form;
        drop();
        mover.force();
    });
}

template <class Lock>
void expect_bound_by_lock_and_try() {
    Lock lock;
    const auto drop = [&] { lock.unlock(); };
    expect_thread_bound("lock", [&] { return lock.lock(), true; }, drop);
    expect_thread_bound("try_lock", [&] { return lock.try_lock(); }, drop);
}

auto system_deadline() {
    return std::chrono::system_clock::now() + 1min;
}

class posix_mutex {
public:
    explicit posix_mutex(int type, int robustness = PTHREAD_MUTEX_STALLED, int protocol = PTHREAD_PRIO_NONE) {
        pthread_mutexattr_t attributes;
        pthread_mutexattr_init(&attributes);
        pthread_mutexattr_settype(&attributes, type);
        pthread_mutexattr_setrobust(&attributes, robustness);
        pthread_mutexattr_setprotocol(&attributes, protocol);
        pthread_mutex_init(&mutex_, &attributes);
    }
    ~posix_mutex() { pthread_mutex_destroy(&mutex_); }
    pthread_mutex_t* get() { return &mutex_; }

private:
    pthread_mutex_t mutex_{};
};

TEST_PROCS(standard_locks, recursive_and_shared_mutexes_keep_a_goroutine_on_its_thread) {
    expect_bound_by_lock_and_try<std::recursive_mutex>();
    expect_bound_by_lock_and_try<std::recursive_timed_mutex>();
#ifdef __GLIBCXX__  // libc++ builds its shared mutexes from plain ones, and its timed forms out of sight.
    expect_bound_by_lock_and_try<std::shared_mutex>();
    std::recursive_timed_mutex recursive;
    expect_thread_bound("for", [&] { return recursive.try_lock_for(1min); }, [&] { recursive.unlock(); });
    expect_thread_bound(
        "until", [&] { return recursive.try_lock_until(system_deadline()); }, [&] { recursive.unlock(); });

    std::shared_timed_mutex shared;
    const auto drop = [&] { shared.unlock(); };
    const auto drop_shared = [&] { shared.unlock_shared(); };
    expect_thread_bound("write until", [&] { return shared.try_lock_until(system_deadline()); }, drop);
    expect_thread_bound("read", [&] { return shared.lock_shared(), true; }, drop_shared);
    expect_thread_bound("try to read", [&] { return shared.try_lock_shared(); }, drop_shared);
    expect_thread_bound("read until", [&] { return shared.try_lock_shared_until(system_deadline()); }, drop_shared);
    if (under_tsan) return;  // It does not know these two forms.
    expect_thread_bound("write for", [&] { return shared.try_lock_for(1min); }, drop);
    expect_thread_bound("read for", [&] { return shared.try_lock_shared_for(1min); }, drop_shared);
#endif
}

TEST(standard_locks, so_do_the_c_locks_that_know_their_thread) {
    const gort::test::scoped_procs one(1);
    posix_mutex checking(PTHREAD_MUTEX_ERRORCHECK);
    posix_mutex robust(PTHREAD_MUTEX_NORMAL, PTHREAD_MUTEX_ROBUST);
    posix_mutex inheriting(PTHREAD_MUTEX_NORMAL, PTHREAD_MUTEX_STALLED, PTHREAD_PRIO_INHERIT);
    for (pthread_mutex_t* each : {checking.get(), robust.get(), inheriting.get()}) {
        expect_thread_bound(
            "pthread", [&] { return pthread_mutex_lock(each) == 0; },
            [&] { EXPECT_EQ(pthread_mutex_unlock(each), 0); });
    }

    mtx_t lock;
    mtx_init(&lock, mtx_timed | mtx_recursive);
    const timespec deadline{.tv_sec = std::time(nullptr) + 60};
    const auto drop = [&] { EXPECT_EQ(mtx_unlock(&lock), thrd_success); };
    expect_thread_bound("mtx_lock", [&] { return mtx_lock(&lock) == thrd_success; }, drop);
    expect_thread_bound("mtx_trylock", [&] { return mtx_trylock(&lock) == thrd_success; }, drop);
    expect_thread_bound("mtx_timedlock", [&] { return mtx_timedlock(&lock, &deadline) == thrd_success; }, drop);
    mtx_destroy(&lock);

    expect_thread_bound("flockfile", [] { return flockfile(stdin), true; }, [] { funlockfile(stdin); });
    expect_thread_bound("ftrylockfile", [] { return ftrylockfile(stdin) == 0; }, [] { funlockfile(stdin); });
}

TEST_PROCS(standard_locks, a_recursive_mutex_is_taken_again_after_a_park_and_admits_nobody_else) {
    std::recursive_mutex lock;
    int inside = 0;
    int rounds = 0;
    gort::wait_group group;
    for (int each = 0; each < 20; ++each) {
        group.go([&] {
            const std::lock_guard outer(lock);
            EXPECT_EQ(++inside, 1);
            gort::sleep_for(100us);
            const std::lock_guard inner(lock);
            gort::yield();
            EXPECT_EQ(inside--, 1);
            ++rounds;
        });
    }
    group.wait();
    EXPECT_EQ(rounds, 20);
}

TEST(standard_locks, a_failed_attempt_does_not_count) {
    std::recursive_mutex lock;
    const std::lock_guard held(lock);
    gort::run([&] {
        EXPECT_FALSE(lock.try_lock());
        migration().force();
    });
}

extern "C" int __real_pthread_mutex_lock(pthread_mutex_t* mutex);

TEST(standard_locks, dropping_a_lock_that_was_taken_unseen_does_not_hide_the_next) {
    const gort::test::scoped_procs one(1);
    posix_mutex lock(PTHREAD_MUTEX_RECURSIVE);
    const auto take = [&] {
        __real_pthread_mutex_lock(lock.get());
        pthread_mutex_unlock(lock.get());
        return pthread_mutex_lock(lock.get()) == 0;
    };
    expect_thread_bound("after an unseen one", take, [&] { pthread_mutex_unlock(lock.get()); });
}

TEST(standard_locks, a_robust_mutex_learns_that_its_goroutine_has_ended) {
    if (under_tsan) GTEST_SKIP() << "TSan takes the heir for a second owner";
    posix_mutex lock(PTHREAD_MUTEX_NORMAL, PTHREAD_MUTEX_ROBUST);
    gort::run([&] { pthread_mutex_lock(lock.get()); });
    const auto recover = [&] {
        pthread_mutex_consistent(lock.get());
        EXPECT_EQ(pthread_mutex_unlock(lock.get()), 0);
    };
    expect_thread_bound("inherited", [&] { return pthread_mutex_lock(lock.get()) == EOWNERDEAD; }, recover);
}

TEST_PROCS(standard_locks, a_plain_mutex_survives_a_change_of_thread) {
    std::mutex lock;
    int count = 0;
    gort::wait_group group;
    for (int each = 0; each < 10; ++each) {
        group.go([&] {
            migration mover;
            const std::lock_guard held(lock);
            const int before = count;
            mover.force();
            count = before + 1;
        });
    }
    group.wait();
    EXPECT_EQ(count, 10);
}

TEST(standard_locks, a_hundred_goroutines_yield_under_one_mutex_on_one_p) {
    const gort::test::scoped_procs one(1);
    std::mutex lock;
    int count = 0;
    gort::wait_group group;
    for (int each = 0; each < 100; ++each) {
        group.go([&] {
            const std::lock_guard held(lock);
            const int before = count;
            gort::yield();
            count = before + 1;
        });
    }
    group.wait();
    EXPECT_EQ(count, 100);
}

/// An initialiser that parks, and throws the first `failures` times.
struct initialiser {
    int operator()() {
        const pid_t thread = gettid();
        migration().attempt();
        EXPECT_EQ(gettid(), thread);
        if (++calls <= failures) throw std::runtime_error("not yet");
        return 7;
    }

    int failures;
    std::atomic<int> calls{0};
};

void race_to_initialise(const initialiser& shared, const std::function<int()>& get) {
    std::atomic<int> failed{0};
    gort::wait_group group;
    for (int each = 0; each < 10; ++each) {
        group.go([&] {
            try {
                EXPECT_EQ(get(), 7);
            } catch (const std::runtime_error&) {
                ++failed;
            }
            migration().force();
        });
    }
    group.wait();
    EXPECT_EQ(failed, shared.failures);
    EXPECT_EQ(shared.calls, shared.failures + 1);
}

#ifdef __GLIBCXX__  // libc++ needs no help here.
TEST_PROCS(standard_locks, call_once_may_park_and_throw) {
    initialiser shared{.failures = under_tsan ? 0 : 2};  // TSan's own pthread_once hangs after an exception.
    std::once_flag flag;
    int value = 0;
    race_to_initialise(shared, [&] {
        std::call_once(flag, [&] { value = shared(); });
        return value;
    });
}
#endif

TEST(standard_locks, a_static_initialiser_may_park_and_throw) {
    const gort::test::scoped_procs one(1);
    static initialiser shared{.failures = 2};
    if (shared.calls != 0) GTEST_SKIP() << "it runs once in a process";
    race_to_initialise(shared, [] {
        static const int value = shared();
        return value;
    });
}

TEST(standard_locks, the_call_once_of_c_may_park) {
    const gort::test::scoped_procs one(1);
    static std::atomic<int> stays{0};
    stays = 0;
    once_flag flag = ONCE_FLAG_INIT;
    gort::run([&] { call_once(&flag, [] { stays += migration().attempt() ? 0 : 1; }); });
    EXPECT_EQ(stays, 1);
}

TEST_PROCS(standard_locks, goroutines_feed_standard_futures_that_goroutines_wait_on) {
    std::vector<std::promise<int>> links(31);
    std::vector<std::future<int>> ends;
    ends.reserve(links.size());
    for (auto& each : links) ends.push_back(each.get_future());
    gort::wait_group group;
    for (std::size_t index = 1; index < links.size(); ++index) {
        group.go([&, index] { links[index].set_value(ends[index - 1].get() + 1); });
    }
    gort::after_func(5ms, [first = std::move(links[0])]() mutable { first.set_value(0); });
    EXPECT_EQ(ends.back().get(), 30);
}

TEST_PROCS(standard_locks, goroutines_and_a_thread_take_turns_by_a_standard_condition_variable) {
    constexpr int players = 10;
    std::mutex lock;
    std::condition_variable changed;
    int turn = 0;
    const auto play = [&](int seat) {
        for (int round = 0; round < 5; ++round) {
            std::unique_lock held(lock);
            changed.wait(held, [&] { return turn % players == seat; });
            gort::yield();
            ++turn;
            changed.notify_all();
        }
    };
    gort::wait_group group;
    for (int seat = 1; seat < players; ++seat) group.go(play, seat);
    play(0);
    group.wait();
    EXPECT_EQ(turn, 5 * players);
}

}  // namespace standard_locks_test
