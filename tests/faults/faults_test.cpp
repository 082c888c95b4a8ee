// faults_test.cpp: whatever the system refuses, gort carries on or names the cause. See programs/faults.cpp.
#include <gmock/gmock.h>

#include <csignal>
#include <string>

#include "support/modes.hpp"
#include "support/program.hpp"
#include "support/scale.hpp"

namespace faults_test {

using namespace gort::test;

/// With a `fatal_error`, that is the expected end.
void inject(const std::string& fault, const char* fatal_error = nullptr) {
    for (const std::string procs : {"1", "2", "8"}) {
        const run_result result = run_program("faults", {.arguments = {fault}, .environment = {"GOMAXPROCS=" + procs}});
        if (result.exit_code == not_possible_here) GTEST_SKIP() << result.err;
        if (fatal_error == nullptr) {
            ASSERT_EQ(result.exit_code, 0) << procs << " Ps: " << result;
        } else {
            ASSERT_EQ(result.signal, SIGABRT) << procs << " Ps: " << result;
            ASSERT_THAT(result.err, ::testing::ContainsRegex(std::string("fatal error: .*") + fatal_error));
        }
    }
}

TEST(refused, mmap_is_a_fatal_error_that_names_the_cause) {
    if (under_sanitizer) GTEST_SKIP() << "the sanitizer runs out first";
    inject("no_mmap", "Cannot allocate memory");
    inject("no_mmap_later", "Cannot allocate memory");
}

TEST(refused, first_threads_are_a_fatal_error_that_names_the_limits) {
    inject("no_threads", "RLIMIT_NPROC");
}

TEST(refused, later_threads_leave_the_work_to_those_there_are) {
    inject("no_threads_later");
}

TEST(refused, madvise_stops_nothing) {
    inject("no_madvise");
}

TEST(refused, descriptors_fail_only_io_and_only_while_they_are_lacking) {
    inject("no_descriptors");
}

TEST(refused, membarrier_stops_nothing) {
    inject("no_membarrier");
}

TEST(refused, membarrier_stops_nothing_once_it_has_been_relied_on) {
    inject("no_membarrier_later");
}

TEST(refused, timers_let_no_hog_keep_its_p) {
    inject("no_timers");
}

TEST(refused, timers_let_no_hog_keep_its_p_once_they_have_been_relied_on) {
    inject("no_timers_later");
}

TEST(refused, epoll_pwait2_stops_nothing_once_it_has_been_relied_on) {
    inject("no_epoll_pwait2_later");
}

TEST(process, works_without_proc_and_sys) {
    inject("no_proc");
}

TEST(process, may_be_stopped_and_continued_at_any_moment) {
    inject("stop_and_continue");
}

TEST(process, loses_nothing_in_a_storm_of_signals) {
    inject("signal_storm");
}

}  // namespace faults_test
