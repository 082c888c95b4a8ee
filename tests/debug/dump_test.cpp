#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <poll.h>
#include <unistd.h>

#include <atomic>
#include <gort/testing.hpp>

#include "debug/dump.hpp"
#include "support/procs.hpp"
#include "support/scale.hpp"

namespace dump_test {

using namespace std::chrono_literals;
using gort::detail::goroutine_view;
using gort::detail::snapshot;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

/// The paragraph of a dump whose heading holds `text`, as soon as there is one that also holds `more`.
std::string await_paragraph(const std::string& text, const std::string& more = "") {
    for (;; gort::sleep_for(1ms)) {
        const std::string all = gort::debug::dump();
        const std::size_t found = all.find(text);
        if (found == std::string::npos) continue;
        const std::size_t start = all.rfind("goroutine ", found);
        std::string paragraph = all.substr(start, all.find("\n\n", start) - start);
        if (paragraph.find(more) != std::string::npos) return paragraph;
    }
}

void inner(const gort::chan<void>& release) {
    release.recv();
}

void outer(const gort::chan<void>& release) {
    inner(release);
}

void descend(int depth, const gort::chan<void>& release) {
    depth > 0 ? descend(depth - 1, release) : inner(release);
}

/// Goroutines that wait for `release`, until the end of a scope.
struct cast {
    ~cast() {
        is_over = true;
        release.close();
    }

    std::atomic<bool> is_over{false};
    gort::chan<void> release;
    gort::wait_group members;
};

TEST_PROCS(dump, shows_a_parked_goroutine_with_only_the_users_frames) {
    cast all;
    all.members.go({.name = "a\n\x1b\xc2\x9b\"é"}, outer, all.release);
    const std::string paragraph = await_paragraph(R"([chan receive] "a\x0a\x1b\xc2\x9b\"é":)");
    const std::string place = "[^\n]*\n\t[^\n]*dump_test.cpp:[0-9]+[^\n]*";
    EXPECT_THAT(paragraph, ContainsRegex(":\ndump_test::inner" + place + "\ndump_test::outer" + place +
                                         "\ncreated by [^\n]* in goroutine " + std::to_string(gort::id()) + place));
}

TEST(dump, shows_the_caller_first_even_from_the_smallest_stack) {
    const std::string text = gort::run({.name = "caller", .stack_size = gort::test::under_sanitizer ? 64U << 10 : 1U},
                                       [] { return gort::debug::dump(); });
    EXPECT_THAT(text, ContainsRegex("^goroutine [0-9]+ \\[running\\] \"caller\":\n[^\n]*\n\t[^\n]*dump_test.cpp"));
}

TEST(dump, shows_fifty_frames_from_each_end_of_a_deep_stack) {
    cast all;
    all.members.go({.name = "deep"}, descend, 498, all.release);
    all.members.go({.name = "less deep"}, descend, 99, all.release);
    EXPECT_THAT(await_paragraph("[chan receive] \"deep\""), HasSubstr("\n...400 frames elided...\n"));
    EXPECT_THAT(await_paragraph("[chan receive] \"less deep\""), HasSubstr("\n...1 frames elided...\n"));
}

void compute_until(const std::atomic<bool>* is_over) {
    while (!is_over->load(std::memory_order_relaxed)) {
    }
}

TEST(dump, shows_running_and_preempted_goroutines) {
    const gort::test::scoped_procs one(1);
    cast all;
    for (int count = 0; count < 2; ++count) all.members.go({.name = "hog"}, compute_until, &all.is_over);
    for (const char* heading : {"[running] \"hog\"", "[preempted] \"hog\""}) {
        EXPECT_THAT(await_paragraph(heading, "compute_until"), HasSubstr("created by"));
    }
}

int poll_for_input(int descriptor) {
    pollfd wanted{.fd = descriptor, .events = POLLIN};
    return poll(&wanted, 1, 50'000);
}

TEST_PROCS(dump, shows_a_system_call_without_interrupting_it) {
    std::array<int, 2> ends{};
    ASSERT_EQ(pipe(ends.data()), 0);
    auto ready = gort::async({.name = "poller"}, [&] { return poll_for_input(ends[0]); });
    EXPECT_THAT(await_paragraph("[syscall] \"poller\"", "poll_for_input"),
                ContainsRegex("poll_for_input.*operator\\(\\)"));
    close(ends[1]);
    EXPECT_EQ(ready.get(), 1);
    close(ends[0]);
}

TEST(dump, shows_a_goroutine_that_has_not_started) {
    const gort::test::scoped_procs one(1);
    gort::run([] {
        // A goroutine may be preempted at any time, and the other then ends first.
        for (bool was_seen = false; !was_seen;) {
            gort::wait_group one_more;
            one_more.go({.name = "fresh"}, [] {});
            was_seen = gort::debug::dump().find("[runnable] \"fresh\":\ncreated by") != std::string::npos;
        }
    });
}

TEST(dump, says_how_many_minutes_a_wait_has_lasted) {
    const snapshot own({.only_caller = true});
    goroutine_view view = own.goroutines().front();
    view.reason = gort::detail::activity::select;
    view.seconds_waited = 150;
    EXPECT_THAT(std::string(gort::detail::dump_formatter(own).describe(view)), HasSubstr("[select, 2 minutes]"));
}

void echo(const gort::chan<int>& in, const gort::chan<int>& out) {
    for (const int value : in) out.send(value);
}

void pester(const std::atomic<bool>* is_over) {
    const gort::chan<int> there, back;
    gort::wait_group helpers;
    helpers.go({.name = "echo"}, echo, there, back);
    while (!*is_over) {
        there.send(1);
        back.recv();
        gort::run({.name = "brief"}, gort::yield);
    }
    there.close();
}

TEST_PROCS(dump, under_load_no_stack_is_torn_or_given_to_another_goroutine) {
    cast all;
    for (int count = 0; count < 4; ++count) all.members.go({.name = "pester"}, pester, &all.is_over);
    for (int seen = 0; seen < 40;) {
        const snapshot now;
        gort::detail::dump_formatter formatter(now);
        int pesterers = 0;
        for (const goroutine_view& view : now.goroutines()) {
            pesterers += view.name == "pester" ? 1 : 0;
            if (view.where != gort::detail::whereabouts::parked || view.reason != gort::detail::activity::chan_receive)
                continue;
            if (view.name != "echo" && view.name != "pester") continue;
            ++seen;
            ASSERT_THAT(std::string(formatter.describe(view)),
                        HasSubstr("\":\ndump_test::" + std::string(view.name) + "("));
        }
        ASSERT_EQ(pesterers, 4);
    }
}

TEST(snapshot, keeps_one_copy_of_a_stack_that_many_share) {
    const std::size_t count = gort::test::scaled(10'000);
    cast all;
    for (std::size_t index = 0; index < count; ++index) all.members.go(outer, all.release);
    for (bool is_shared = false; !is_shared; gort::sleep_for(1ms)) {
        const snapshot now;
        ASSERT_GT(now.goroutines().size(), count);
        is_shared = std::ranges::any_of(now.traces(), [&](const auto& each) {
            return each.goroutine_count > count / 2 && !each.addresses.empty();
        });
    }
}

void compute_for_a_slice() {
    for (const auto end = gort::now() + 10ms; gort::now() < end;) {
    }
}

TEST(stats, count_queues_load_preemptions_and_delay) {
    const gort::test::scoped_procs one(1);
    const gort::debug::statistics before = gort::debug::stats();
    gort::latch started(3);
    cast all;
    for (int count = 0; count < 3; ++count) {
        all.members.go([&] {
            started.count_down();
            compute_until(&all.is_over);
        });
    }
    started.wait();
    gort::debug::statistics after;
    // Delays are only sampled, so goroutines queue behind each other until one of those delays is.
    do {
        gort::run([] {
            gort::wait_group queued;
            for (int count = 0; count < 3; ++count) queued.go(compute_for_a_slice);
        });
        after = gort::debug::stats();
    } while ((after.scheduling_delay - before.scheduling_delay).quantile(1) < 8ms || after.runnable < 2);
    EXPECT_GE(after.goroutines, 3U);
    EXPECT_GE(after.goroutines_started - before.goroutines_started, 4U);
    EXPECT_GT(after.preemptions, before.preemptions);
    EXPECT_GE(after.stack_bytes, 3 * 256 * 1024U);
    EXPECT_GE(after.threads, 4U);
    ASSERT_EQ(after.processors.size(), 1U);
    EXPECT_GE(after.processors[0].busy_time - before.processors[0].busy_time, 10ms);
}

TEST(stats, an_idle_processor_gathers_no_busy_time) {
    const gort::test::scoped_procs one(1);
    gort::run([] {});
    while (!gort::debug::stats().processors[0].is_idle) gort::sleep_for(1ms);
    const auto before = gort::debug::stats().processors[0].busy_time;
    gort::sleep_for(5ms);
    EXPECT_EQ(gort::debug::stats().processors[0].busy_time, before);
}

TEST_PROCS(leak_check, reports_only_what_was_started_since_and_is_still_there) {
    cast all;
    all.members.go({.name = "earlier"}, outer, all.release);
    const gort::testing::leak_check leaks;
    all.members.go({.name = "leaked"}, outer, all.release);
    await_paragraph("[chan receive] \"leaked\"");
    const std::string report = leaks.report(5ms);
    EXPECT_THAT(report, ContainsRegex("^goroutine [0-9]+ \\[chan receive\\] \"leaked\":\ndump_test::inner"));
    EXPECT_THAT(report, Not(HasSubstr("earlier")));
}

TEST_PROCS(leak_check, waits_for_goroutines_that_are_about_to_end) {
    const gort::testing::leak_check leaks;
    gort::go([] { gort::sleep_for(10ms); });
    EXPECT_EQ(gort::run([&] { return leaks.report(30s); }), "");
}

}  // namespace dump_test
