// context_test.cpp: the tree of contexts, its values, and its ties to callbacks and stop tokens.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <malloc.h>
#include <gort/gort.hpp>
#include <gort/testing.hpp>

#include <atomic>
#include <memory>
#include <random>
#include <thread>
#include <vector>

#include "support/procs.hpp"
#include "support/random.hpp"
#include "support/scale.hpp"

namespace context_test {

using namespace std::chrono_literals;
using gort::background;
using gort::errc;
using gort::test::scaled;

std::exception_ptr cause_named(const char* name) {
    return std::make_exception_ptr(std::runtime_error(name));
}

TEST(context, errors_equal_their_standard_conditions) {
    EXPECT_EQ(std::error_code(errc::canceled), std::errc::operation_canceled);
    EXPECT_EQ(std::error_code(errc::deadline_exceeded), std::errc::timed_out);
    EXPECT_NE(std::error_code(errc::canceled), std::errc::timed_out);
    EXPECT_NE(std::error_code(errc::closed), std::errc::operation_canceled);
    EXPECT_EQ(std::error_code(errc::deadline_exceeded).message(), "context deadline exceeded");
}

TEST(context, background_is_never_done) {
    const gort::context ctx = background();
    EXPECT_EQ(ctx.done(), nullptr);
    EXPECT_FALSE(ctx.err());
    EXPECT_FALSE(ctx.cause());
    EXPECT_FALSE(ctx.deadline());
    EXPECT_FALSE(ctx.stop_token().stop_possible());
    EXPECT_EQ(ctx.value<int>(), nullptr);
    EXPECT_NO_THROW(ctx.throw_if_done());
}

TEST(context, cancel_reaches_descendants_and_no_parent_or_sibling) {
    const auto root = gort::with_cancel(background());
    const auto sibling = gort::with_cancel(root.context());
    const auto child = gort::with_cancel(root.context());
    const gort::context valued = gort::with_value(child.context(), 1);
    const auto grandchild = gort::with_timeout(valued, 1h);
    const gort::context detached = gort::without_cancel(grandchild.context());

    child.cancel();

    for (const gort::context& ctx : {child.context(), valued, grandchild.context()}) {
        EXPECT_EQ(ctx.err(), errc::canceled);
        EXPECT_TRUE(ctx.done().closed());
        EXPECT_THROW(ctx.throw_if_done(), std::system_error);
    }
    for (const gort::context& ctx : {root.context(), sibling.context(), detached}) EXPECT_FALSE(ctx.err());
    EXPECT_EQ(detached.done(), nullptr);
    EXPECT_FALSE(detached.deadline());
    EXPECT_EQ(*detached.value<int>(), 1);
}

TEST(context, a_source_cancels_when_destroyed_or_replaced_but_not_when_moved) {
    auto source = gort::with_cancel(background());
    const gort::context first = source.context();
    gort::context second;
    {
        auto moved = std::move(source);
        source = {};
        EXPECT_FALSE(first.err());
        moved = gort::with_cancel(background());
        second = moved.context();
        EXPECT_TRUE(first.err());
        EXPECT_FALSE(second.err());
    }
    EXPECT_TRUE(second.err());
}

TEST(context, the_first_cause_survives_later_cancels) {
    const auto root = gort::with_cancel(background());
    const auto early = gort::with_cancel(root.context());
    const auto plain = gort::with_cancel(root.context());
    const auto child = gort::with_cancel(root.context());
    const auto own = cause_named("own");
    const auto first = cause_named("first");
    early.cancel(own);
    plain.cancel();
    root.cancel(first);
    root.cancel(cause_named("second"));
    child.cancel(cause_named("third"));
    const auto late = gort::with_timeout(root.context(), 0s);

    for (const auto* source : {&root, &child, &late}) EXPECT_EQ(source->context().cause(), first);
    EXPECT_EQ(late.context().err(), errc::canceled);
    EXPECT_EQ(early.context().cause(), own);
    EXPECT_THROW(std::rethrow_exception(plain.context().cause()), std::system_error);
}

TEST(context, a_past_deadline_gives_a_child_born_cancelled) {
    const auto root = gort::with_cancel(background());
    const auto past = gort::with_deadline(root.context(), gort::time_point::min());
    const auto negative = gort::with_timeout(background(), -1s);
    const auto endless = gort::with_timeout(root.context(), std::chrono::hours::max());
    EXPECT_EQ(past.context().err(), errc::deadline_exceeded);
    EXPECT_EQ(negative.context().err(), errc::deadline_exceeded);
    EXPECT_FALSE(endless.context().err());
}

TEST_PROCS(context, the_earlier_deadline_wins) {
    gort::testing::virtual_time([] {
        const gort::time_point start = gort::now();
        const auto root = gort::with_timeout(background(), 10s);
        const auto later = gort::with_timeout(root.context(), 1h);
        const auto sooner = gort::with_deadline(later.context(), start + 3s);
        EXPECT_EQ(later.context().deadline(), start + 10s);
        EXPECT_EQ(gort::with_value(sooner.context(), 1).deadline(), start + 3s);

        sooner.context().done().recv();
        EXPECT_EQ(gort::now(), start + 3s);
        EXPECT_FALSE(later.context().err());
        later.context().done().recv();
        EXPECT_EQ(gort::now(), start + 10s);
        later.cancel();
        EXPECT_EQ(later.context().err(), errc::deadline_exceeded);
    });
}

TEST_PROCS(context, a_real_deadline_wakes_a_plain_thread_and_is_never_early) {
    const auto source = gort::with_timeout(background(), 2ms);
    source.context().done().recv();
    EXPECT_GE(gort::now(), source.context().deadline());
    EXPECT_EQ(source.context().err(), std::errc::timed_out);
}

TEST(context, the_nearest_value_of_a_type_wins_and_lives_as_long_as_its_context) {
    auto shared = std::make_shared<int>(1);
    const gort::context outer = gort::with_value(gort::with_value(background(), 1), std::make_unique<int>(5));
    gort::context inner = gort::with_value(gort::with_value(outer, shared), 2);
    EXPECT_EQ(*outer.value<int>(), 1);
    EXPECT_EQ(*inner.value<const int>(), 2);
    EXPECT_EQ(**inner.value<std::unique_ptr<int>>(), 5);
    EXPECT_EQ(inner.value<long>(), nullptr);
    EXPECT_EQ(shared.use_count(), 2);
    inner = {};
    EXPECT_EQ(shared.use_count(), 1);
}

TEST(context, finished_children_do_not_accumulate_in_the_parent) {
    const auto root = gort::with_cancel(background());
    const std::stop_source stopper;
    const auto churn = [&](int count) {
        for (int round = 0; round < count; ++round) {
            const auto child = gort::with_timeout(root.context(), 1h);
            gort::after_func(root.context(), [] {}).stop();
            static_cast<void>(gort::with_stop_token(root.context(), stopper.get_token()).stop_token());
        }
        return mallinfo2().uordblks;
    };
    const std::size_t before = churn(10);
    EXPECT_LT(churn(scaled(20'000)), before + 100'000);
    root.cancel();  // ASan would report a child that was freed and is still listed.
}

TEST(context, depth_and_width_cost_no_stack_and_no_quadratic_time) {
    gort::run(gort::options{.stack_size = 64 << 10}, [] {
        const int count = scaled(300'000);
        const auto root = gort::with_timeout(gort::with_value(background(), 'r'), 1h);
        std::vector<gort::cancel_source> sources;
        gort::context deepest = root.context();
        for (int depth = 0; depth < count; ++depth) {
            deepest = sources.emplace_back(gort::with_cancel(deepest)).context();
            if (depth % 8 == 0) deepest = gort::with_value(deepest, depth);
            ASSERT_TRUE(deepest.value<char>() != nullptr && deepest.deadline());
        }
        const auto hub = gort::with_cancel(deepest);
        for (int width = 0; width < count; ++width) sources.push_back(gort::with_cancel(hub.context()));
        root.cancel();
        EXPECT_TRUE(std::ranges::all_of(sources, [](const auto& source) { return source.context().err().value(); }));
    });
}

TEST_PROCS(context, racing_cancels_each_return_with_their_subtree_done) {
    auto random = gort::test::seeded_random();
    for (int round = 0; round < scaled(200); ++round) {
        constexpr std::size_t size = 127;  // A binary heap, so a node's children follow from its index.
        std::vector<gort::cancel_source> tree(size + 1);
        for (std::size_t index = 1; index <= size; ++index) {
            const auto length = index % 5 == 0 ? std::chrono::microseconds(random() % 300) : 1h;
            tree[index] = gort::with_timeout(tree[index / 2].context(), length);
        }
        const auto cancel_and_check = [&](std::size_t top) {
            tree[top].cancel();
            for (std::size_t first = top, last = top; last <= size; first *= 2, last = 2 * last + 1) {
                for (std::size_t index = first; index <= last; ++index) ASSERT_TRUE(tree[index].context().err());
            }
        };
        gort::wait_group cancelers;
        for (int each = 0; each < 6; ++each) cancelers.go(cancel_and_check, 1 + random() % 15);
        cancel_and_check(1);
    }
}

TEST_PROCS(context, children_come_and_go_while_the_parent_ends_and_error_and_done_agree) {
    const std::stop_source stopper;
    for (int round = 0; round < scaled(200); ++round) {
        const auto root = gort::with_timeout(background(), std::chrono::microseconds(round % 100));
        gort::wait_group users;
        for (int user = 0; user < 3; ++user) {
            users.go([&] {
                for (bool was_done = false; !was_done; gort::yield()) {
                    was_done = root.context().done().closed();
                    const auto child =
                        gort::with_timeout(gort::with_stop_token(root.context(), stopper.get_token()), 5us);
                    const bool had_error = static_cast<bool>(child.context().err());
                    ASSERT_TRUE(!had_error || child.context().done().closed());
                    ASSERT_TRUE(!was_done || (had_error && root.context().err()));
                }
            });
        }
        if (round % 2 == 0) root.cancel();
    }
}

TEST_PROCS(context, after_func_runs_once_in_its_own_goroutine_unless_stopped) {
    const auto source = gort::with_cancel(background());
    const gort::chan<std::uint64_t> ran;
    const auto report = [ran] { ran.send(gort::id()); };  // It blocks, which must not delay the cancel.
    const auto stopped = gort::after_func(source.context(), [] { ADD_FAILURE() << "a stopped call ran"; });
    const auto running = gort::after_func(source.context(), report);
    gort::after_func(gort::options{.name = "dropped"}, source.context(), report);
    EXPECT_TRUE(stopped.stop());
    EXPECT_FALSE(stopped.stop());

    source.cancel();
    source.cancel();
    gort::after_func(source.context(), report);

    EXPECT_FALSE(running.stop());
    for (int call = 0; call < 3; ++call) EXPECT_NE(ran.recv(), gort::id());
    EXPECT_FALSE(ran.try_recv());
    EXPECT_TRUE(gort::after_func(background(), report).stop());
}

TEST_PROCS(context, stop_is_true_exactly_when_the_call_never_runs) {
    for (int round = 0; round < scaled(1000); ++round) {
        const auto source = gort::with_timeout(background(), std::chrono::microseconds(round % 2 == 0 ? 3 : 1000));
        gort::promise<void> promise;
        auto ran = promise.get_future();
        const auto handle =
            gort::after_func(source.context(), [own = std::move(promise)]() mutable { own.set_value(); });
        gort::wait_group canceler;
        canceler.go([&] { source.cancel(); });
        if (round % 3 == 0) gort::yield();
        if (handle.stop()) {
            EXPECT_THROW(ran.get(), std::future_error);
        } else {
            EXPECT_NO_THROW(ran.get());
        }
    }
}

TEST(context, a_cancel_stops_its_tokens_before_it_returns) {
    const auto root = gort::with_cancel(background());
    const auto child = gort::with_cancel(root.context());
    const auto unasked = gort::with_cancel(root.context());
    const std::stop_token token = child.context().stop_token();
    std::error_code seen;
    const std::stop_callback callback(token, [&] { seen = child.context().err(); });
    EXPECT_FALSE(token.stop_requested());
    EXPECT_EQ(token, child.context().stop_token());

    root.cancel();

    EXPECT_EQ(seen, errc::canceled);
    EXPECT_TRUE(unasked.context().stop_token().stop_requested());
}

TEST_PROCS(context, a_deadline_reaches_tokens_and_callbacks) {
    gort::testing::virtual_time([] {
        const auto source = gort::with_timeout(background(), 1min);
        const gort::context bridged = gort::with_stop_token(background(), source.context().stop_token());
        const gort::chan<gort::time_point> called;
        gort::after_func(source.context(), [called] { called.send(gort::now()); });
        bridged.done().recv();
        EXPECT_EQ(called.recv(), source.context().deadline());
    });
}

TEST_PROCS(context, a_stop_token_cancels_a_wait) {
    std::error_code seen;
    {
        const std::jthread thread([&](const std::stop_token& token) {
            const gort::context ctx = gort::with_stop_token(background(), token);
            ctx.done().recv();
            seen = ctx.err();
        });
    }
    EXPECT_EQ(seen, errc::canceled);

    std::stop_source stopped;
    stopped.request_stop();
    EXPECT_TRUE(gort::with_stop_token(background(), stopped.get_token()).err());
    EXPECT_FALSE(gort::with_stop_token(background(), {}).err());
}

}  // namespace context_test
