// trace_names_test.cpp: what a trace calls a goroutine that no call of the user's has started.
#include <gmock/gmock.h>
#include <gort/gort.hpp>

#include <chrono>
#include <sstream>
#include <stop_token>

namespace trace_names_test {

using namespace std::chrono_literals;

TEST(trace, names_the_goroutine_that_runs_the_callbacks_of_a_deadline) {
    std::ostringstream out;
    gort::debug::trace recording(out, {.buffer_size = 1 << 20});
    // If the deadline passes before the callback is in place, the caller runs that itself.
    for (std::uint64_t runner = gort::id(); runner == gort::id();) {
        const auto source = gort::with_timeout(gort::background(), 5ms);
        const gort::chan<std::uint64_t> runners(1);
        const std::stop_callback callback(source.context().stop_token(), [&] { runners.send(gort::id()); });
        runner = runners.recv().value_or(runner);
    }
    recording.stop();
    EXPECT_THAT(out.str(), ::testing::HasSubstr(R"("name":"context deadline")"));
}

}  // namespace trace_names_test
