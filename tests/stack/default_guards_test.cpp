// default_guards_test.cpp: the guards that gort picks for itself do not use up the process's mappings.
#include <gtest/gtest.h>

#include "support/program.hpp"
#include "support/scale.hpp"

namespace default_guards_test {

TEST(stacks, a_hundred_thousand_with_default_settings_leave_mappings_for_the_program) {
    if (gort::test::under_sanitizer) GTEST_SKIP() << "too many stacks for a sanitizer";
    const auto result = gort::test::run_program(
        "core_scenes",
        {.arguments = {"park_many_and_map"}, .environment = {"GODEBUG="}, .timeout = std::chrono::seconds(55)});
    EXPECT_EQ(result.out, "10000") << result;
    EXPECT_EQ(result.exit_code, 0);
}

}  // namespace default_guards_test
