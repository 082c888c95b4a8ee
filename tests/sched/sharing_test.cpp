// sharing_test.cpp: light work beside heavy, blocking calls, backlogs and work classes, on the real kernel.
// How late or how fair they are is for the simulation and the benchmarks. These assert what holds on a loaded machine.
#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <stop_token>
#include <vector>

#include <gort/debug.hpp>
#include <gort/gort.hpp>

#include "dispatch/work_class_names.hpp"
#include "runtime/processor.hpp"
#include "runtime/section.hpp"
#include "support/procs.hpp"
#include "support/scale.hpp"

namespace sharing_test {

using namespace std::chrono_literals;
using gort::test::scoped_procs;

const gort::detail::processor* own_processor() {
    return gort::detail::runtime_section().held_processor();
}

int own_class() {
    return gort::detail::this_thread().current->class_index();
}

/// Goroutines that run `step` in a loop for as long as it lives.
class loops {
public:
    template <class Step>
    loops(int count, Step step, const gort::options& settings = {}) {
        for (int each = 0; each < count; ++each) {
            group_.go(settings, [this, step] {
                for (++started_; !stops_;) step();
            });
        }
        while (started_ < count) usleep(200);
    }
    ~loops() { stops_ = true; }

private:
    std::atomic<int> started_{0};
    std::atomic<bool> stops_{false};
    gort::wait_group group_;
};

TEST_PROCS(urgent_work, a_read_ends_beside_yield_loops_that_are_locked_to_their_threads) {
    const gort::pipe_ends ends = gort::pipe();
    auto reader = gort::async([&] {
        std::array<char, 1> byte{};
        return ends.reader.read(byte);
    });
    usleep(5000);
    std::atomic<bool> stops{false};
    gort::wait_group group;
    for (int each = 0; each < gort::max_procs(); ++each) {
        group.go([&] {
            for (const gort::thread_lock pin; !stops;) gort::yield();
        });
    }
    usleep(5000);
    ends.writer.write("x");
    EXPECT_EQ(reader.get(), 1U);
    stops = true;
}

TEST(urgent_work, what_a_timer_wakes_and_what_that_starts_run_beside_a_p_that_never_switches) {
    const scoped_procs one(1);
    const auto is_urgent = [] {
        const gort::detail::runtime_section section;  // Outside one, the P can be taken between two looks at it.
        return section.held_processor() != nullptr && section.held_processor()->is_urgent();
    };
    const loops hog(1, [] {});
    gort::run([&] {
        do {
            gort::sleep_for(1ms);
        } while (!is_urgent() || !gort::run(is_urgent));
    });
}

TEST_PROCS(urgent_work, loses_nothing_when_light_goroutines_turn_heavy_and_block) {
    const loops hogs(gort::max_procs(), [] {});
    const gort::chan<int> results(4);
    gort::wait_group group;
    for (int each = 0; each < 12; ++each) {
        group.go([&, each] {
            for (int round = 0; round < 10; ++round) {
                gort::sleep_for(300us);
                if ((each + round) % 4 == 0) usleep(300);
                for (const auto end = gort::now() + 400us; (each + round) % 5 == 0 && gort::now() < end;) {
                }
                results.send(gort::run([] { return 1; }));
            }
        });
    }
    int total = 0;
    for (int count = 0; count < 120; ++count) total += results.recv().value();
    EXPECT_EQ(total, 120);
}

TEST(detached, goroutines_that_keep_blocking_run_without_a_p_until_they_stop) {
    const scoped_procs one(1);
    constexpr int count = 4;
    std::atomic<int> detached{0};
    gort::wait_group group;
    for (int each = 0; each < count; ++each) {
        group.go([&] {
            for (bool was_detached = false; detached < count; gort::yield()) {
                usleep(100);
                if (gort::detail::this_thread().run.is_detached && !std::exchange(was_detached, true)) ++detached;
            }
            while (own_processor() == nullptr) gort::yield();
            EXPECT_FALSE(gort::detail::this_thread().run.is_detached);
        });
    }
}

TEST(backlog, does_not_grow_with_the_length_of_a_spawning_loop) {
    if (gort::test::under_tsan) GTEST_SKIP() << "the sanitizer takes too long over so many goroutines";
    const scoped_procs one(1);
    constexpr std::size_t limit = gort::detail::tuning::largest_spawn_backlog;
    gort::run([] {
        const pid_t thread = gettid();
        std::atomic<std::size_t> ended{0};
        std::size_t most_alive = 0;
        gort::wait_group group;
        for (std::size_t started = 0; started < 6 * limit; ++started) {
            group.go([&] { ++ended; });
            most_alive = std::max(most_alive, started - std::min<std::size_t>(ended, started));
        }
        EXPECT_EQ(gettid(), thread);
        EXPECT_LT(most_alive, 2 * limit);
    });
}

TEST(backlog, goroutines_that_spin_until_all_have_started_do_all_start) {
    const scoped_procs one(1);
    const loops spinners(12, [] {});
    EXPECT_GE(gort::debug::stats().preempted_threads, 10U);
}

TEST_PROCS(work_class, is_inherited_unless_the_options_say_otherwise) {
    const gort::work_class batch({.name = "batch", .weight = 10});
    const int index = gort::detail::index_of(batch);
    EXPECT_NE(index, 0);
    gort::async({.runs_in = batch}, [&] {
        gort::sleep_for(100us);
        EXPECT_EQ(own_class(), index);
        EXPECT_EQ(gort::run(own_class), index);
        EXPECT_EQ(gort::async({.runs_in = gort::work_class::default_class()}, own_class).get(), 0);
        const gort::chan<int> later(1);
        gort::after_func(100us, [=] { later.send(own_class()); });
        EXPECT_EQ(later.recv(), index);
    }).get();
}

TEST_PROCS(work_class, values_cross_between_classes_and_none_is_lost) {
    const std::array classes{gort::work_class(), gort::work_class({.weight = 1, .max_procs = 1}),
                             gort::work_class::default_class()};
    const std::vector<gort::chan<int>> links(7);
    gort::wait_group group;
    for (std::size_t stage = 0; stage + 1 < links.size(); ++stage) {
        group.go({.runs_in = classes[stage % 3]}, [&, stage] {
            for (const int value : links[stage]) links[stage + 1].send(value + 1);
            links[stage + 1].close();
        });
    }
    for (int round = 0; round < 300; ++round) {
        links.front().send(round);
        ASSERT_EQ(links.back().recv(), round + 6);
    }
    links.front().close();
}

TEST(work_class, no_more_ps_than_its_cap_serve_it_and_others_keep_theirs) {
    const scoped_procs eight(8);
    const gort::work_class capped({.max_procs = 2});
    std::atomic<std::uint32_t> processors{0};
    std::atomic<int> most{0};
    const loops members(10,
                        [&] {
                            {
                                const gort::detail::runtime_section section;
                                if (section.held_processor() == nullptr) return;
                                most = std::max(most.load(),
                                                std::popcount(processors |= 1U << section.held_processor()->index));
                                for (const auto end = std::chrono::steady_clock::now() + 50us;
                                     std::chrono::steady_clock::now() < end;) {
                                }
                                processors &= ~(1U << section.held_processor()->index);
                            }
                            gort::yield();
                        },
                        {.runs_in = capped});
    for (int round = 0; round < 20; ++round) gort::run([] { gort::sleep_for(1ms); });
    EXPECT_GE(most, 1);
    EXPECT_LE(most, 2);
}

TEST(work_class, one_loop_without_calls_gets_its_weight_beside_many) {
    const scoped_procs one(1);
    const gort::work_class few({.name = "few", .weight = 400});
    const gort::work_class many({.name = "many"});
    const loops crowd(3, [] {}, {.runs_in = many});
    const loops single(1, [] {}, {.runs_in = few});
    const auto cpu_of = [](std::string_view name) {
        const gort::debug::statistics all = gort::debug::stats();
        return std::ranges::find(all.classes, name, &gort::debug::class_statistics::name)->cpu_time;
    };
    const auto few_before = cpu_of("few");
    const auto many_before = cpu_of("many");
    while (cpu_of("many") < many_before + 150ms) usleep(10'000);
    EXPECT_GT(cpu_of("few") - few_before, 300ms);  // Equal slices for each goroutine would give it 50.
}

TEST(work_class, bad_options_are_refused_and_places_are_reused) {
    EXPECT_THROW(gort::work_class({.weight = 0}), std::invalid_argument);
    EXPECT_THROW(gort::work_class({.max_procs = -1}), std::invalid_argument);
    EXPECT_THROW(gort::work_class({.name = std::string(101, 'x')}), std::invalid_argument);
    const gort::chan<void> release;
    auto member = gort::async({.runs_in = gort::work_class({})}, [=] { release.recv(); });
    std::vector<gort::work_class> kept(126);
    EXPECT_THROW(gort::work_class(), std::length_error);
    kept.clear();
    for (int count = 0; count < 200; ++count) EXPECT_NE(gort::detail::index_of(gort::work_class()), 0);
    release.close();
}

/// Fills the table of classes with new ones, and returns them.
std::vector<gort::work_class> take_all_places() {
    std::vector<gort::work_class> made;
    try {
        while (true) made.emplace_back(gort::work_class_options{.name = "newcomer"});
    } catch (const std::length_error&) {
        return made;
    }
}

/// Each goroutine starts the next and ends, so a search through the records is likely to miss them all.
void relay(const std::atomic<bool>& stops, gort::wait_group& runners) {
    if (!stops) runners.go(relay, std::cref(stops), std::ref(runners));
}

TEST_PROCS(work_class, keeps_its_place_while_its_members_come_and_go) {
    std::atomic<bool> stops{false};
    gort::wait_group runners;
    const int index = [&] {
        const gort::work_class relayed;
        runners.go({.runs_in = relayed}, relay, std::cref(stops), std::ref(runners));
        return gort::detail::index_of(relayed);
    }();
    const std::vector<gort::work_class> others = take_all_places();
    for (int attempt = 0; attempt < 200; ++attempt) static_cast<void>(take_all_places());
    EXPECT_EQ(gort::detail::class_name(index), "class " + std::to_string(index));
    stops = true;
}

std::string own_class_name() {
    return std::string(gort::detail::class_name(own_class()));
}

TEST(work_class, outlasts_its_handles_while_a_call_is_to_start_in_it) {
    const gort::chan<std::string> names(4);
    const auto tell = [names](auto&&...) { names.send(own_class_name()); };
    const auto in_class = [](const char* name) { return gort::options{.runs_in = gort::work_class({.name = name})}; };
    const gort::cancel_source source = gort::with_cancel(gort::background());
    gort::promise<void> result;
    const gort::delayed_function timed = gort::after_func(in_class("timer"), 1h, tell);
    gort::after_func(in_class("context"), source.context(), tell);
    result.get_future().on_ready(in_class("future"), tell);

    const gort::cancel_source signaled = gort::with_signals(gort::background(), {SIGUSR1});
    const std::stop_callback callback(gort::run(in_class("token"), [&] { return signaled.context().stop_token(); }),
                                      tell);

    const std::vector<gort::work_class> others = take_all_places();
    EXPECT_EQ(others.size(), 127U - 4);
    timed.reset(0s);
    EXPECT_EQ(names.recv(), "timer");
    source.cancel();
    EXPECT_EQ(names.recv(), "context");
    result.set_value();
    EXPECT_EQ(names.recv(), "future");
    kill(getpid(), SIGUSR1);
    EXPECT_EQ(names.recv(), "token");
}

TEST(work_class, gives_its_place_back_with_its_last_pending_call) {
    const gort::delayed_function pending = gort::after_func({.runs_in = gort::work_class()}, 1h, [] {});
    gort::after_func({.runs_in = gort::work_class()}, 1h, [] {}).stop();
    EXPECT_EQ(take_all_places().size(), 126U);
    pending.stop();
}

}  // namespace sharing_test
