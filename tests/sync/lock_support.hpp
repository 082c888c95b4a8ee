// lock_support.hpp: what the tests of the locks share.
#pragma once

#include <gtest/gtest.h>

#include <chrono>
#include <functional>
#include <numeric>
#include <system_error>
#include <thread>
#include <vector>

#include <gort/gort.hpp>
#include <gort/testing.hpp>

#include "support/procs.hpp"
#include "support/random.hpp"
#include "support/scale.hpp"

namespace gort::test {

/// Calls `work(index, random)` in `count` contenders at once, and joins them. One in four is a plain thread.
inline void contend(int count, const std::function<void(int, std::mt19937_64&)>& work) {
    auto seeds = seeded_random();
    std::vector<std::jthread> threads;
    wait_group goroutines;
    for (int index = 0; index < count; ++index) {
        auto contender = [&work, index, random = std::mt19937_64(seeds())]() mutable { work(index, random); };
        if (index % 4 == 3) {
            threads.emplace_back(contender);
        } else {
            goroutines.go(contender);
        }
    }
}

/// About as long as a wake-up takes, so that a time limit often runs out just as one arrives.
inline std::chrono::nanoseconds brief(std::mt19937_64& random) {
    return std::chrono::nanoseconds(random() % 30'000);
}

/// Whether `wait(ctx)` went ahead before a context that lasts for `length` ended it.
template <class Wait>
bool beats_context(std::chrono::nanoseconds length, Wait wait) {
    const auto source = with_timeout(background(), length);
    try {
        wait(source.context());
        return true;
    } catch (const std::system_error& error) {
        EXPECT_EQ(error.code(), errc::deadline_exceeded);
        return false;
    }
}

/// Expects that `wait(ctx)` throws for a context that is done already.
template <class Wait>
void expect_refusal_when_canceled(Wait wait) {
    const auto source = with_cancel(background());
    source.cancel();
    EXPECT_THROW(wait(source.context()), std::system_error);
}

/// In virtual time: starts `function`, and returns once everything is blocked again.
template <class Function>
void start_and_settle(wait_group& group, Function function) {
    group.go(std::move(function));
    testing::wait();
}

/// `signal(object)` lets `wait(object)` return, and the object is freed at once. Sanitizers see any later touch.
template <class Make, class Signal, class Wait>
void destroy_right_after_wait(Make make, Signal signal, Wait wait) {
    contend(4, [&](int /*index*/, std::mt19937_64& /*random*/) {
        wait_group signallers;
        for (int round = 0; round < 300; ++round) {
            const auto object = make();
            signallers.go([&signal, &shared = *object] { signal(shared); });
            wait(*object);
        }
    });
}

}  // namespace gort::test
