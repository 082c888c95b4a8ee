// forked_signal_set_test.cpp: what becomes of a signal set in the child of a fork.
#include <gmock/gmock.h>

#include <csignal>
#include <string>

#include "support/program.hpp"

namespace forked_signal_set_test {

using gort::test::run_program;

TEST(signal_set, a_forked_child_that_waits_for_it_is_told_that_nothing_can_come) {
    const auto result = run_program("forked_signal_set", {.arguments = {"receive"}});
    EXPECT_EQ(result.out, std::to_string(SIGABRT)) << result;
    EXPECT_THAT(result.err, ::testing::HasSubstr("child of a fork"));
}

TEST(signal_set, a_forked_child_that_destroys_it_gets_the_old_handler_back) {
    const auto result = run_program("forked_signal_set", {.arguments = {"destroy"}});
    EXPECT_EQ(result.out, std::to_string(SIGTERM)) << result;
}

}  // namespace forked_signal_set_test
