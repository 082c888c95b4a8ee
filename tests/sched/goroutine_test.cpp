// goroutine_test.cpp: starting goroutines, and the state that follows one from thread to thread.
#include <gtest/gtest.h>
#include <sched.h>
#include <gort/gort.hpp>

#include <array>
#include <atomic>
#include <boost/context/fiber.hpp>
#include <cfenv>
#include <memory>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "support/callers.hpp"
#include "support/scale.hpp"

namespace goroutine_test {

using namespace std::chrono_literals;
using gort::test::scaled;

struct counter {
    int add(int amount) { return total += amount; }
    void operator()(int amount) && { *report = amount; }
    void operator()(const char* /*text*/) const& { *report = -1; }

    int total = 0;
    int* report = nullptr;
};

void append(std::string& text, const std::string& suffix) {
    text += suffix;
}

TEST_CALLERS(go, takes_whatever_std_thread_takes) {
    counter tally;
    EXPECT_EQ(gort::run(&counter::add, &tally, 1), 1);
    EXPECT_EQ(gort::run(&counter::add, std::ref(tally), 2), 3);
    EXPECT_EQ(gort::run(&counter::add, tally, 4), 7);
    EXPECT_EQ(&gort::run(&counter::total, &tally), &tally.total);
    gort::run(counter{.report = &tally.total}, 9);
    EXPECT_EQ(tally.total, 9);
    std::string text = "a";
    gort::run(append, std::ref(text), "b");
    gort::run([&text, owned = std::make_unique<char>('c')](auto... more) mutable { text += {(*owned)++, more...}; },
              'd');
    EXPECT_EQ(text, "abcd");
    EXPECT_EQ(gort::run([](std::tuple<int> one) { return std::get<0>(one); }, std::tuple(6)), 6);
}

TEST_CALLERS(go, copies_large_and_over_aligned_arguments_before_it_returns) {
    struct alignas(128) block {
        std::array<int, 200> numbers;
    } original{};
    original.numbers.back() = 5;
    auto result = gort::async(
        [](const block& copy) { return reinterpret_cast<std::uintptr_t>(&copy) % 128 + copy.numbers.back(); },
        original);
    original.numbers.back() = 0;
    EXPECT_EQ(result.get(), 5);
}

TEST_CALLERS(go, starts_nothing_if_a_copy_throws) {
    struct uncopyable {
        uncopyable() = default;
        uncopyable(const uncopyable& /*other*/) { throw std::range_error("copy"); }
    };
    gort::wait_group group;
    EXPECT_THROW(group.go([](const uncopyable&) { FAIL(); }, uncopyable{}), std::range_error);
    group.wait();
}

[[gnu::noinline]] int fill_stack(int frames) {
    std::array<volatile char, 16 * 1024> frame;
    frame.front() = 1;
    return (frames > 1 ? fill_stack(frames - 1) : 0) + frame.front();
}

TEST_PROCS(go, gives_each_the_stack_size_that_it_asks_for) {
    gort::wait_group group;
    for (int round = 0; round < 10; ++round) {
        for (const int frames : {2, 12, 100}) {
            const gort::options settings{.stack_size = frames == 12 ? 0 : frames * std::size_t{24 * 1024}};
            group.go(settings, [frames] {
                gort::yield();
                EXPECT_EQ(fill_stack(frames), frames);
            });
        }
    }
    EXPECT_THROW(gort::go({.stack_size = (std::size_t{4} << 30) + 1}, [] {}), std::invalid_argument);
}

TEST_PROCS(id, follows_its_goroutine_and_is_never_reused) {
    std::vector<std::uint64_t> ids(scaled(3000));
    gort::wait_group group;
    for (std::uint64_t& id : ids) {
        group.go([&id] {
            id = gort::id();
            gort::yield();
            EXPECT_EQ(gort::id(), id);
        });
    }
    group.wait();
    ids.push_back(gort::id());
    for (int count = 0; count < 2; ++count) std::jthread([&] { ids.push_back(gort::id()); }).join();
    EXPECT_EQ(std::set(ids.begin(), ids.end()).size(), ids.size());
}

TEST_PROCS_CALLERS(num_goroutines, counts_from_the_start_of_each_to_its_end) {
    const std::size_t before = gort::num_goroutines();
    const gort::chan<void> release;
    gort::wait_group group;
    for (int count = 0; count < 30; ++count) group.go([&] { release.recv(); });
    EXPECT_EQ(gort::num_goroutines(), before + 30);
    release.close();
    group.wait();
    EXPECT_EQ(gort::num_goroutines(), before);
}

/// Runs `body(number)` in many goroutines, which share threads and move between them.
void in_a_crowd(void (*body)(int)) {
    gort::wait_group group;
    for (int number = 0; number < 16; ++number) {
        group.go([=] {
            for (int round = 0; round < 10; ++round) body(number);
        });
    }
}

void switch_away() {
    gort::yield();
    gort::sleep_for(20us);
}

TEST_PROCS(exceptions, in_flight_belong_to_their_goroutine) {
    struct parks_while_unwinding {
        ~parks_while_unwinding() {
            switch_away();
            EXPECT_EQ(std::uncaught_exceptions(), 1);
        }
    };
    in_a_crowd([](int number) {
        EXPECT_TRUE(std::uncaught_exceptions() == 0 && !std::current_exception());
        try {
            try {
                const parks_while_unwinding guard;
                throw std::runtime_error(std::to_string(number));
            } catch (...) {
                switch_away();
                EXPECT_FALSE(gort::run(std::current_exception));
                throw;
            }
        } catch (const std::runtime_error& error) {
            EXPECT_EQ(error.what(), std::to_string(number));
        }
    });
}

TEST_PROCS(exceptions, stay_balanced_around_another_librarys_fiber) {
    if (gort::test::under_sanitizer) GTEST_SKIP() << "Boost's fibers do not tell the sanitizers of their stacks";
    in_a_crowd([](int /*number*/) {
        namespace context = boost::context;
        for (const bool runs_to_its_end : {true, false}) {
            context::fiber fiber([](context::fiber&& caller) {
                EXPECT_THROW(throw std::range_error("in the fiber"), std::range_error);
                return std::move(caller).resume();
            });
            fiber = std::move(fiber).resume();
            switch_away();
            if (runs_to_its_end) fiber = std::move(fiber).resume();
        }
        switch_away();
        EXPECT_TRUE(std::uncaught_exceptions() == 0 && !std::current_exception());
    });
}

TEST_PROCS(floating_point, mode_follows_its_goroutine_and_a_new_one_rounds_to_nearest) {
    in_a_crowd([](int number) {
        const volatile double three = 3;
        const int mode = number % 2 == 0 ? FE_UPWARD : FE_DOWNWARD;
        std::fesetround(mode);
        const volatile double before = 1 / three;
        switch_away();
        EXPECT_EQ(gort::run(std::fegetround), FE_TONEAREST);
        EXPECT_EQ(std::fegetround(), mode);
        EXPECT_EQ(1 / three, before);
    });
}

}  // namespace goroutine_test
