// signal_set_test.cpp: signals that the test sends to its own process.
#include <gtest/gtest.h>
#include <unistd.h>
#include <gort/gort.hpp>
#include <gort/testing.hpp>

#include <csignal>
#include <optional>

#include "support/procs.hpp"
#include "support/program.hpp"

namespace signal_set_test {

sighandler_t handler_of(int number) {
    struct sigaction action{};
    sigaction(number, nullptr, &action);
    return action.sa_handler;
}

TEST_PROCS(signal_set, sets_share_a_signal_and_the_last_restores_its_handler) {
    const auto original = std::signal(SIGUSR1, SIG_IGN);
    const auto of_the_other = handler_of(SIGUSR2);
    std::optional<gort::signal_set> first(gort::signal_set({SIGUSR1, SIGUSR2}));
    std::optional<gort::signal_set> second(gort::signal_set({SIGUSR1}));

    std::raise(SIGUSR2);
    EXPECT_EQ(gort::run([&] { return first->chan().recv(); }), SIGUSR2);
    std::raise(SIGUSR1);
    EXPECT_EQ(first->chan().recv(), SIGUSR1);
    EXPECT_EQ(second->chan().recv(), SIGUSR1);

    first.reset();
    std::raise(SIGUSR1);
    EXPECT_EQ(second->chan().recv(), SIGUSR1);
    *second = gort::signal_set({SIGUSR2});
    EXPECT_EQ(handler_of(SIGUSR1), SIG_IGN);
    second.reset();
    EXPECT_EQ(handler_of(SIGUSR2), of_the_other);
    std::signal(SIGUSR1, original);
}

TEST_PROCS(signal_set, a_flood_that_nobody_reads_holds_up_no_other_set) {
    const gort::signal_set unread({SIGUSR1});
    const gort::signal_set read({SIGUSR2});
    gort::run([] {
        for (int count = 0; count < 500; ++count) std::raise(SIGUSR1);
        std::raise(SIGUSR2);
    });
    EXPECT_EQ(read.chan().recv(), SIGUSR2);
}

TEST(signal_set, one_that_is_made_in_virtual_time_delivers_there) {
    const int received = gort::testing::virtual_time([] {
        const gort::signal_set signals({SIGUSR1});
        std::raise(SIGUSR1);
        return signals.chan().recv().value_or(0);
    });
    EXPECT_EQ(received, SIGUSR1);
}

TEST(signal_set, refuses_what_it_cannot_deliver) {
    const auto original = handler_of(SIGUSR1);
    for (const int number : {SIGKILL, SIGSTOP, SIGSEGV, SIGURG, 0, -1, NSIG, SIGRTMIN - 1}) {
        EXPECT_THROW(static_cast<void>(gort::signal_set({SIGUSR1, number})), std::invalid_argument) << number;
    }
    EXPECT_THROW(static_cast<void>(gort::signal_set(std::span<const int>())), std::invalid_argument);
    EXPECT_EQ(handler_of(SIGUSR1), original);
}

TEST(signal_set, takes_a_blocked_signal_and_may_be_a_global) {
    const auto result = gort::test::run_program("toolkit", {.arguments = {"blocked_signal"}});
    EXPECT_EQ(result.exit_code, 0) << result;
}

TEST(signal_set, a_signal_kills_again_once_its_set_has_gone) {
    const auto result = gort::test::run_program("toolkit", {.arguments = {"signal_after_set"}});
    EXPECT_EQ(result.signal, SIGTERM) << result;
}

}  // namespace signal_set_test
