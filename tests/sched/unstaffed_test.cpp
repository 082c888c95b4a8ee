#include <gtest/gtest.h>

#include "support/program.hpp"

namespace unstaffed_test {

TEST(thread_limit, a_busy_worker_runs_the_goroutines_of_a_p_that_gets_no_thread) {
    for (const char* mode : {"new", "woken", "asleep"}) {
        const auto result = gort::test::run_program("unstaffed_processor", {.arguments = {mode}});
        EXPECT_EQ(result.exit_code, 0) << mode << result;
    }
}

}  // namespace unstaffed_test
