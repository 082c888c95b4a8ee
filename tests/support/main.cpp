// main.cpp: the entry point of every test binary, with a watchdog that ends a test that hangs.
//
// The watchdog is a kernel timer and a signal handler. A thread would count as one that can still wake a goroutine,
// and would show in the tests that count threads.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <ctime>
#include <string>
#include <string_view>
#include <system_error>

#include "support/emulation.hpp"

namespace {

class watchdog : public testing::EmptyTestEventListener {
public:
    explicit watchdog(int seconds) : seconds_(seconds) {
        // Far from the signals that tests send, and low enough for emulators, which keep the highest for themselves.
        const int expiry_signal = SIGRTMIN + 9;
        std::signal(expiry_signal, expire);
        sigevent event{};
        event.sigev_notify = SIGEV_SIGNAL;
        event.sigev_signo = expiry_signal;
        if (timer_create(CLOCK_MONOTONIC, &event, &timer_) != 0) {
            throw std::system_error(errno, std::generic_category(), "timer_create");
        }
    }

    void OnTestStart(const testing::TestInfo& /*test*/) override {
        const itimerspec once{.it_value = {.tv_sec = seconds_}};
        timer_settime(timer_, 0, &once, nullptr);
    }

private:
    static void expire(int /*signal*/) {
        constexpr std::string_view message = "\nwatchdog: the test ran past GORT_TEST_TIMEOUT\n";
        [[maybe_unused]] const auto written = write(STDERR_FILENO, message.data(), message.size());
        // gort answers SIGQUIT with a dump of all goroutines.
        kill(getpid(), SIGQUIT);
        sleep(5);
        std::abort();
    }

    int seconds_;
    timer_t timer_{};
};

}  // namespace

int main(int argc, char** argv) {
    // A forked child cannot use its parent's runtime, so death tests start the binary afresh.
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    testing::InitGoogleMock(&argc, argv);
    gort::test::adapt_to_emulator(argv[0]);
    const char* seconds = std::getenv("GORT_TEST_TIMEOUT");
    testing::UnitTest::GetInstance()->listeners().Append(new watchdog(seconds != nullptr ? std::stoi(seconds) : 60));
    return RUN_ALL_TESTS();
}
