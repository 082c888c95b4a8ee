// recorded_work.hpp: what the tests of the profiles and of the trace share.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <chrono>
#include <string>
#include <system_error>

#include <gort/gort.hpp>

#include "os/clock.hpp"
#include "os/text.hpp"
#include "support/temporary_directory.hpp"

namespace gort::test {

inline constexpr const char* hostile_name = "<b>\"a\\\n\xff\xc3\xa9";

/// The goroutine stays on its thread, whose clock this reads.
inline void burn(std::chrono::nanoseconds length) {
    const auto cpu_time = [] { return detail::read_clock(CLOCK_THREAD_CPUTIME_ID); };
    for (const auto end = cpu_time() + length.count(); cpu_time() < end;) {
        for (int step = 0; step < 10'000; ++step) asm volatile("");
    }
}

inline void sleep_10_ms() {
    sleep_for(std::chrono::milliseconds(10));
}

inline void ping_pong(int trips) {
    const chan<int> ball;
    wait_group both;
    both.go({.name = "ping"}, [&] {
        for (int trip = 0; trip < trips; ++trip) ball.send(trip), static_cast<void>(ball.recv());
        ball.close();
    });
    both.go({.name = "pong"}, [&] {
        for (const int value : ball) ball.send(value);
    });
    both.wait();
}

template <class Recording>
void expect_one_at_a_time_and_clear_errors() {
    using ::testing::HasSubstr;
    using ::testing::ThrowsMessage;
    const temporary_directory folder;
    const std::string missing = folder.path() / "no/such";
    EXPECT_THAT([&] { const Recording refused(missing); },
                ThrowsMessage<std::system_error>(HasSubstr(missing + "\": No such file")));
    Recording first("/dev/full");
    const std::string kept = folder.write("kept", "precious");
    EXPECT_THAT([&] { const Recording refused(kept); }, ThrowsMessage<std::system_error>(HasSubstr("another")));
    EXPECT_EQ(detail::read_whole_file(kept), "precious");
    EXPECT_THAT([&] { first.stop(); }, ThrowsMessage<std::system_error>(HasSubstr("/dev/full\": No space")));
    first.stop();
    Recording(kept).stop();
    EXPECT_NE(detail::read_whole_file(kept), "precious");
}

}  // namespace gort::test
