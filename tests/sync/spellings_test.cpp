// spellings_test.cpp: calls take the kinds of time and of channel that a user has at hand.
#include <gmock/gmock.h>

#include <gort/co.hpp>
#include <gort/testing.hpp>

#include <chrono>
#include <vector>

#include "support/procs.hpp"

namespace spellings_test {

using namespace std::chrono_literals;
using gort::testing::virtual_time;
using std::chrono::steady_clock;

TEST(with_deadline, takes_any_duration_and_saturates) {
    virtual_time([] {
        const gort::time_point start = gort::now();
        const auto soon = gort::with_deadline(gort::background(), start + 1.5s);
        const auto never =
            gort::with_deadline(gort::background(), std::chrono::time_point<steady_clock, std::chrono::hours>::max());
        EXPECT_FALSE(soon.context().done().recv());
        EXPECT_EQ(gort::now() - start, 1500ms);
        EXPECT_FALSE(never.context().err());
    });
}

TEST(deadlines, on_another_clock_count_from_now) {
    virtual_time([] {
        const auto expect_an_hour = [](auto wait_until) {
            const gort::time_point start = gort::now();
            wait_until(std::chrono::system_clock::now() + 1h);
            EXPECT_EQ(std::chrono::round<std::chrono::hours>(gort::now() - start), 1h);
        };
        gort::promise<int> unkept;
        expect_an_hour([](auto deadline) { gort::sleep_until(deadline); });
        expect_an_hour(
            [&](auto deadline) { EXPECT_EQ(unkept.get_future().wait_until(deadline), std::future_status::timeout); });
        expect_an_hour([](auto deadline) {
            const auto source = gort::with_deadline(gort::background(), deadline);
            EXPECT_FALSE(source.context().done().recv());
        });
        expect_an_hour([](auto deadline) {
            gort::run([deadline]() -> gort::co::task<void> { co_await gort::co::sleep_until(deadline); });
        });
    });
}

TEST(leak_check, takes_any_duration_and_saturates) {
    virtual_time([] {
        const gort::testing::leak_check leaks;
        gort::go([] { gort::sleep_for(2s); });
        EXPECT_THAT(leaks.report(0.5s), ::testing::HasSubstr("[sleep]"));
        EXPECT_EQ(leaks.report(std::chrono::hours::max()), "");
    });
}

TEST(block_profile, takes_any_duration_as_its_rate) {
    const gort::debug::profile before = gort::debug::take_profile("block");
    gort::debug::set_block_profile_rate(0.5ns);
    EXPECT_EQ(gort::select(gort::on_timeout(1ms)), 0U);
    gort::debug::set_block_profile_rate(0s);
    EXPECT_FALSE((gort::debug::take_profile("block") - before).samples.empty());
}

TEST_PROCS(merge, takes_channels_of_both_kinds) {
    const gort::chan<int> both_ways(1);
    both_ways.send(1);
    both_ways.close();
    gort::group stages;
    std::vector<int> values;
    for (const int value : gort::merge(stages, both_ways, gort::generate(stages, {2, 3}))) values.push_back(value);
    stages.wait();
    EXPECT_THAT(values, ::testing::UnorderedElementsAre(1, 2, 3));
}

}  // namespace spellings_test
