// patterns_test.cpp: what each stage passes on, and how all of them end.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <gort/gort.hpp>
#include <gort/testing.hpp>

#include <functional>
#include <memory>
#include <ranges>
#include <span>
#include <string>
#include <vector>

#include "support/procs.hpp"
#include "support/program.hpp"
#include "support/scale.hpp"

namespace patterns_test {

using namespace std::chrono_literals;
using gort::test::scaled;
using testing::ElementsAre;
using numbers = gort::recv_chan<int>;

template <class Range>
auto collect(Range&& range) {
    std::vector<std::ranges::range_value_t<Range>> values;
    for (auto&& value : range) values.push_back(std::move(value));
    return values;
}

int same(int value) {
    return value;
}

/// Every kind of stage in a row. The values are those of `input`, twice.
template <class Owner>
numbers all_stages(Owner& owner, const numbers& input) {
    const numbers ordered = gort::transform(owner, gort::transform(owner, gort::generate(owner, input), same), same, 3);
    return gort::merge(owner, gort::tee(owner, gort::merge(owner, gort::fan_out(owner, ordered, 2)), 2));
}

TEST_PROCS(patterns, generate_owns_a_container_and_only_reads_through_a_view) {
    std::vector<std::string> words{"one", "two"};
    std::vector<std::unique_ptr<int>> pointers;
    pointers.push_back(std::make_unique<int>(7));
    const int array[] = {1, 2};
    gort::group stages;
    EXPECT_THAT(collect(gort::generate(stages, words)), ElementsAre("one", "two"));
    EXPECT_THAT(collect(gort::generate(stages, std::span(words))), ElementsAre("one", "two"));
    EXPECT_THAT(words, ElementsAre("one", "two"));
    EXPECT_THAT(collect(gort::generate(stages, array)), ElementsAre(1, 2));
    EXPECT_THAT(collect(gort::generate(gort::options{.name = "bits"}, stages, std::vector{true, false})),
                ElementsAre(true, false));
    const auto moved = gort::transform(
        stages, gort::generate(stages, std::move(pointers)), [](std::unique_ptr<int> value) { return value; }, 2);
    EXPECT_THAT(collect(moved), ElementsAre(testing::Pointee(7)));
    stages.wait();
}

TEST_PROCS(patterns, a_producer_may_close_its_own_channel_and_signals_are_values_too) {
    gort::group stages;
    const auto signals = gort::produce<void>(stages, [&](const gort::send_chan<void>& out) {
        out.send();
        out.close();
        stages.context().done().recv();
    });
    const auto discarded = gort::transform(stages, gort::transform(stages, signals, [] { return 1; }), [](int) {}, 2);
    EXPECT_EQ(std::ranges::distance(discarded), 1);
    stages.cancel();
    EXPECT_NO_THROW(stages.wait());
}

TEST_PROCS(patterns, transform_keeps_the_order) {
    const auto input = std::views::iota(0, scaled(5000));
    const auto uneven = [](int value) {
        for (int turn = value * 7 % 5; turn > 0; --turn) gort::yield();
        return value;
    };
    for (const int workers : {1, 2, 16}) {
        gort::group stages;
        EXPECT_EQ(collect(gort::transform(stages, gort::generate(stages, input), uneven, workers)), collect(input));
        stages.wait();
    }
}

TEST_PROCS(patterns, one_slow_value_does_not_idle_the_other_workers) {
    gort::testing::virtual_time([] {
        const gort::time_point start = gort::now();
        const auto work = [](int seconds) { gort::sleep_for(std::chrono::seconds(seconds)); };
        gort::group stages;
        EXPECT_EQ(std::ranges::distance(gort::transform(stages, gort::generate(stages, {4, 1, 1, 1, 1}), work, 2)), 5);
        EXPECT_EQ(gort::now() - start, 4s);
    });
}

TEST_PROCS(patterns, every_value_comes_through_every_stage) {
    const int count = scaled(2000);
    gort::group stages;
    std::vector<int> values = collect(all_stages(stages, gort::generate(stages, std::views::iota(0, count))));
    stages.wait();
    std::ranges::sort(values);
    EXPECT_EQ(values, collect(std::views::iota(0, 2 * count) | std::views::transform([](int at) { return at / 2; })));
}

TEST_PROCS(patterns, outputs_may_be_read_in_any_order_and_fan_out_needs_only_one_reader) {
    gort::group stages;
    const auto copies = gort::tee(stages, gort::generate(stages, {0, 1, 2}), 3);
    for (int value = 0; value < 3; ++value) {
        for (const int offset : {2, 0, 1}) EXPECT_EQ(copies[(value + offset) % 3].recv(), value);
    }
    EXPECT_THAT(collect(gort::fan_out(stages, gort::generate(stages, {1, 2, 3}), 3)[2]), ElementsAre(1, 2, 3));
    EXPECT_TRUE(gort::merge(stages, std::vector<numbers>()).closed());
    stages.wait();
}

TEST_PROCS(patterns, an_exception_reaches_wait_and_ends_every_stage) {
    const auto fail_at_50 = [](int value) { return value == 50 ? throw std::range_error("fifty") : value; };
    const std::size_t before = gort::num_goroutines();
    for (const int workers : {1, 4}) {
        gort::group stages;
        const auto failing = gort::transform(stages, gort::generate(stages, std::views::iota(0)), fail_at_50, workers);
        EXPECT_LE(collect(all_stages(stages, failing)).size(), 100U);
        EXPECT_TRUE(stages.context().err());
        EXPECT_THROW(stages.wait(), std::range_error);
        EXPECT_LE(gort::num_goroutines(), before);
    }
}

TEST_PROCS(patterns, a_consumer_may_stop_at_any_point) {
    const std::size_t before = gort::num_goroutines();
    testing::internal::CaptureStderr();
    for (int round = 0; round < scaled(200); ++round) {
        gort::group stages;
        const gort::chan<int> silent;
        const numbers output =
            all_stages(stages, gort::merge(stages, {gort::generate(stages, std::views::iota(0)), numbers(silent)}));
        for (int taken = 0; taken < round % 50; ++taken) output.recv();
        if (round % 2 == 0) continue;
        stages.cancel();
        EXPECT_TRUE(output.closed());
        EXPECT_THROW(stages.wait(), std::system_error);
    }
    EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
    EXPECT_LE(gort::num_goroutines(), before);
}

TEST_PROCS(patterns, a_deadline_closes_the_outputs_and_leaves_no_goroutine) {
    gort::testing::virtual_time([] {  // It fails if a goroutine is left blocked.
        const auto source = gort::with_timeout(gort::background(), 1s);
        const gort::context& ctx = source.context();
        const auto ticks = gort::produce<int>(ctx, [ctx](const gort::send_chan<int>& out) {
            for (;; gort::sleep_for(ctx, 400ms)) out.send(1);
        });
        const auto unread = all_stages(ctx, gort::generate(ctx, std::views::iota(0)));
        EXPECT_EQ(collect(all_stages(ctx, ticks)).size(), 6U);
        EXPECT_EQ(ctx.err(), gort::errc::deadline_exceeded);

        gort::group late(ctx);
        EXPECT_TRUE(gort::generate(late, {1}).closed());
        EXPECT_THROW(late.wait(), std::system_error);
    });
}

TEST(patterns, counts_that_make_no_sense_are_refused) {
    gort::group stages;
    const numbers input;
    EXPECT_THROW(static_cast<void>(gort::transform(stages, input, same, 0)), std::invalid_argument);
    EXPECT_THROW(static_cast<void>(gort::fan_out(stages, input, -1)), std::invalid_argument);
    EXPECT_THROW(static_cast<void>(gort::tee(stages, input, 0U)), std::invalid_argument);
    stages.wait();
}

TEST(patterns, without_a_group_an_exception_ends_the_process) {
    const auto result = gort::test::run_program("toolkit", {.arguments = {"failing_stage"}});
    EXPECT_EQ(result.signal, SIGABRT) << result;
    EXPECT_THAT(result.err, testing::HasSubstr("bad record"));
}

}  // namespace patterns_test
