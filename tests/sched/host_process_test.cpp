// The runtime as a guest in a process: exit, fork, signals, limits and allocators. Each test runs a program.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sched.h>

#include <string>
#include <vector>

#include <gort/gort.hpp>

#include "support/program.hpp"
#include "support/random.hpp"
#include "support/scale.hpp"

namespace host_process_test {

using gort::test::run_program;
using gort::test::run_result;
using gort::test::under_sanitizer;
using gort::test::under_tsan;
using testing::HasSubstr;
using testing::MatchesRegex;

run_result expect_ending(const std::string& mode, const std::string& output,
                         const std::vector<std::string>& environment = {"GOMAXPROCS=2"}) {
    run_result result = run_program("exit_and_fork", {.arguments = {mode}, .environment = environment});
    EXPECT_EQ(result.exit_code, 42) << environment.front() << ": " << result;
    EXPECT_EQ(result.out, output + "\n") << environment.front();
    return result;
}

void expect_frozen_ending(const std::string& mode) {
    for (const char* procs : {"GOMAXPROCS=1", "GOMAXPROCS=2", "GOMAXPROCS=8"}) expect_ending(mode, "frozen", {procs});
}

TEST(exit, a_return_from_main_freezes_goroutines_before_globals_are_destroyed) {
    expect_frozen_ending("return");
}

TEST(exit, so_does_exit_on_a_goroutine) {
    expect_frozen_ending("goroutine");
}

TEST(exit, so_does_exit_on_a_thread_that_never_used_gort) {
    expect_ending("stranger", "frozen");
}

TEST(exit, so_does_exit_inside_a_prebuilt_library) {
    expect_ending("library", "frozen");
}

TEST(exit, so_does_exit_in_a_signal_handler) {
    // TSan reports it, and the leak check at exit takes locks that the interrupted code may hold.
    if (gort::test::under_sanitizer) GTEST_SKIP() << "a sanitizer's part of exit is not safe in a handler";
    expect_ending("signal", "frozen");
}

TEST(exit, so_does_exit_without_preemption) {
    expect_ending("return", "frozen", {"GOMAXPROCS=32", "GODEBUG=asyncpreemptoff=1"});
}

TEST(exit, of_several_callers_one_goes_through_with_it) {
    expect_ending("several", "frozen", {"GOMAXPROCS=8"});
}

TEST(exit, goroutines_thaw_only_while_a_destructor_waits_for_them) {
    expect_frozen_ending("gort_in_destructor");
}

TEST(exit, the_same_when_a_goroutine_runs_the_destructors) {
    expect_frozen_ending("gort_in_destructor_on_goroutine");
}

TEST(exit, a_destructor_may_be_the_first_to_use_gort) {
    expect_ending("start_in_destructor", "ran");
}

TEST(exit, a_destructor_gets_a_mutex_that_a_frozen_goroutine_holds) {
    expect_ending("block_in_destructor", "ran");
}

TEST(exit, a_destructor_that_spins_for_a_goroutine_ends) {
    expect_ending("spin_in_destructor", "ran");
}

TEST(exit, a_hog_that_blocks_signals_does_not_prevent_it) {
    expect_ending("deaf_hog", "ran");
}

TEST(fork, goroutines_run_other_programs) {
    expect_ending("other_programs", "ran");
}

TEST(fork, before_first_use_each_process_has_its_own_runtime) {
    expect_ending("fork_first", "ran");
}

// A sanitizer's own locks, and the leak checker's view of the heap, do not survive the fork of a busy process.

TEST(fork, a_later_child_that_uses_the_runtime_is_told_at_once) {
    if (under_sanitizer) GTEST_SKIP();
    EXPECT_THAT(expect_ending("use_in_child", "ran").err,
                MatchesRegex("(fatal error: gort was used in the child of a fork[^\n]*\n){6}"));
}

TEST(fork, a_later_child_may_exit_and_destroy_its_globals) {
    if (under_sanitizer) GTEST_SKIP();
    EXPECT_EQ(expect_ending("exit_from_child", "ran").err, "");
}

TEST(fork, a_later_child_closes_its_sockets_and_leaves_the_parents_working) {
    if (under_sanitizer) GTEST_SKIP();
    EXPECT_EQ(expect_ending("close_in_child", "ran").err, "");
}

/// Returns what it said on stderr.
std::string expect_success(const std::string& mode, const std::vector<std::string>& environment = {}) {
    const run_result result = run_program("threads_and_signals", {.arguments = {mode}, .environment = environment});
    EXPECT_EQ(result.exit_code, 0) << result;
    return result.err;
}

TEST(own_handlers, one_for_sigurg_from_before_first_use_gets_only_the_programs_signals) {
    expect_success("urgent_first");
}

TEST(own_handlers, one_that_replaces_the_runtimes_stalls_nothing) {
    expect_success("urgent_later");
}

TEST(own_handlers, one_that_calls_the_runtimes_keeps_preemption_whole) {
    expect_success("urgent_chained");
}

TEST(own_handlers, one_for_sigsegv_works_whenever_it_was_installed) {
    expect_success("fault_first");
    expect_success("fault_later");
}

TEST(asyncpreemptoff, leaves_loops_and_sigurg_alone_but_not_blocked_threads) {
    expect_success("no_preemption", {"GODEBUG=asyncpreemptoff=1"});
}

TEST(thread_limits, set_max_threads_holds_is_reported_once_and_can_be_raised) {
    EXPECT_THAT(expect_success("own_limit"), MatchesRegex("gort: reached the limit of 3 threads[^\n]*\n"));
}

TEST(thread_limits, a_thread_that_the_system_refuses_is_reported_once) {
    EXPECT_THAT(expect_success("system_limit"), MatchesRegex("gort: the system refused[^\n]*RLIMIT_NPROC[^\n]*\n"));
}

TEST(thread_limits, spare_threads_retire) {
    expect_success("retire");
}

TEST(thread_limits, max_procs_follows_a_changed_cpu_limit) {
    cpu_set_t allowed;
    sched_getaffinity(0, sizeof(allowed), &allowed);
    if (CPU_COUNT(&allowed) < 2) GTEST_SKIP() << "there is only one CPU";
    expect_success("affinity", {"GOMAXPROCS="});
}

TEST(whole_program_optimisation, errno_and_locks_stay_right_under_forced_migration) {
    const run_result result = run_program("whole_program_optimized");
    EXPECT_EQ(result.exit_code, 0) << result;
}

void expect_stress_survived(const std::string& setting) {
    const std::string seed = std::to_string(gort::test::seeded_random()() % 1000);
    const run_result result = run_program("stress_optimized", {.arguments = {"0.7", seed}, .environment = {setting}});
    EXPECT_EQ(result.exit_code, 0) << setting << ": " << result;
    EXPECT_EQ(result.err, "");  // The loader says there if it cannot preload a library.
    EXPECT_THAT(result.out, HasSubstr("preemptions"));
}

TEST(stress, counts_stay_right_when_preemption_lands_everywhere) {
    for (const char* procs : {"GOMAXPROCS=1", "GOMAXPROCS=2", "GOMAXPROCS=8"}) expect_stress_survived(procs);
}

TEST(stress, the_same_with_another_allocator_preloaded) {
    if (under_sanitizer) GTEST_SKIP() << "a sanitizer brings its own";
    for (const char* preload : {"LD_PRELOAD=libjemalloc.so.2", "LD_PRELOAD=libtcmalloc_minimal.so.4"}) {
        expect_stress_survived(preload);
        expect_ending("goroutine", "frozen", {preload});
    }
}

}  // namespace host_process_test
