#include <gtest/gtest.h>

#include <csignal>

#include "support/program.hpp"

namespace gort::test::run_command_test {

TEST(run_command, gives_the_status_and_both_streams) {
    const auto result =
        run_command("sh", {.arguments = {"-c", "echo $WORD; echo two >&2; exit 3"}, .environment = {"WORD=one"}});
    EXPECT_EQ(result.exit_code, 3);
    EXPECT_EQ(result.out, "one\n");
    EXPECT_EQ(result.err, "two\n");
    EXPECT_FALSE(result.timed_out);
}

TEST(run_command, kills_a_command_at_its_time_out) {
    const auto result = run_command("sleep", {.arguments = {"100"}, .timeout = std::chrono::milliseconds(20)});
    EXPECT_TRUE(result.timed_out);
    EXPECT_EQ(result.signal, SIGKILL);
}

}  // namespace gort::test::run_command_test
