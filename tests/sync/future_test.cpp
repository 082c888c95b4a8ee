// future_test.cpp: futures, promises, async and run.
#include <gtest/gtest.h>
#include <gort/gort.hpp>

#include <memory>
#include <string>
#include <thread>

#include "support/callers.hpp"
#include "support/scale.hpp"

namespace future_test {

using namespace std::chrono_literals;

template <class Call>
std::error_code future_error_of(Call call) {
    try {
        static_cast<void>(call());
    } catch (const std::future_error& error) {
        return error.code();
    }
    return {};
}

TEST_CALLERS(run, returns_values_and_references_and_rethrows) {
    int number = 0;
    EXPECT_EQ(*gort::run([](std::unique_ptr<int> owned) { return owned; }, std::make_unique<int>(3)), 3);
    EXPECT_EQ(&gort::run([&]() -> int& { return number; }), &number);
    EXPECT_EQ(&gort::run([](int& same) -> const int& { return same; }, std::ref(number)), &number);
    EXPECT_EQ(gort::run([](std::string&& text) -> std::string&& { return std::move(text); }, std::string(40, 'x')),
              std::string(40, 'x'));
    EXPECT_EQ(gort::run({.name = "outer"}, [] { return gort::run([] { return 5; }); }), 5);
    EXPECT_THROW(gort::run([] { throw std::range_error("inside"); }), std::range_error);
}

TEST_PROCS_CALLERS(future, is_done_only_once_its_goroutine_has_ended) {
    const gort::chan<void> proceed;
    const auto captured = std::make_shared<int>(4);
    gort::future<int> result = gort::async([=] { return proceed.recv() ? 0 : *captured; });
    EXPECT_EQ(result.wait_for(100us), std::future_status::timeout);
    EXPECT_EQ(gort::select(gort::on_recv(result.done()), gort::otherwise()), 1);
    proceed.close();
    EXPECT_FALSE(result.done().recv());
    EXPECT_EQ(captured.use_count(), 1);
    EXPECT_EQ(result.wait_for(0s), std::future_status::ready);
    EXPECT_EQ(result.get(), 4);
    EXPECT_EQ(future_error_of([&] { result.get(); }), std::future_errc::no_state);
}

TEST_PROCS_CALLERS(future, dropping_it_neither_waits_nor_cancels_and_the_result_is_freed) {
    const gort::chan<void> proceed;
    const auto result = std::make_shared<int>();
    static_cast<void>(gort::async([=] {
        proceed.recv();
        return result;
    }));
    proceed.send();
    gort::test::poll_until([&] { return result.use_count() == 1; });
}

TEST_CALLERS(promise, is_fulfilled_from_a_plain_thread) {
    gort::promise<std::pair<int, std::string>> promise;
    auto result = promise.get_future();
    const std::jthread thread([&] { promise.set_value({1, "one"}); });
    EXPECT_EQ(result.get().second, "one");
}

TEST_CALLERS(promise, carries_a_reference_nothing_or_an_exception) {
    int number = 0;
    gort::promise<int&> reference;
    reference.set_value(number);
    EXPECT_EQ(&reference.get_future().get(), &number);
    gort::promise<void> nothing;
    nothing.set_value();
    nothing.get_future().get();
    gort::promise<int> failing;
    EXPECT_THROW(failing.set_exception(nullptr), std::invalid_argument);
    failing.set_exception(std::make_exception_ptr(std::range_error("set")));
    EXPECT_THROW(failing.get_future().get(), std::range_error);
}

TEST(promise, reports_misuse_as_the_standard_one_does) {
    gort::promise<int> promise;
    auto abandoned = promise.get_future();
    EXPECT_EQ(future_error_of([&] { return promise.get_future(); }), std::future_errc::future_already_retrieved);
    promise = {};
    EXPECT_EQ(future_error_of([&] { abandoned.get(); }), std::future_errc::broken_promise);
    promise.set_value(1);
    EXPECT_EQ(future_error_of([&] { promise.set_value(2); }), std::future_errc::promise_already_satisfied);
    const auto taken = std::move(promise);
    EXPECT_EQ(future_error_of([&] { promise.set_value(3); }), std::future_errc::no_state);
}

TEST_PROCS_CALLERS(promise, may_be_destroyed_as_soon_as_its_future_is_ready) {
    gort::wait_group group;
    for (int round = 0; round < gort::test::scaled(1000); ++round) {
        const auto promise = std::make_unique<gort::promise<int>>();
        auto result = promise->get_future();
        group.go([borrowed = promise.get(), round] { borrowed->set_value(round); });
        ASSERT_EQ(result.get(), round);
    }
}

}  // namespace future_test
