// policy_test.cpp: the scheduler's decisions, as functions of plain state and of a clock that the test moves.
#include <gtest/gtest.h>

#include "dispatch/watch_duty.hpp"
#include "policy/cpu_debt.hpp"
#include "policy/cpu_share.hpp"
#include "policy/fairness.hpp"
#include "policy/lock_turns.hpp"
#include "policy/pace.hpp"
#include "policy/poll_backoff.hpp"
#include "policy/preemption.hpp"
#include "policy/run_history.hpp"
#include "policy/service_meter.hpp"

namespace gort::detail::policy_test {

TEST(pace, housekeeping_comes_about_every_20_us_whatever_the_grain) {
    EXPECT_EQ(switches_until_housekeeping(10), 251);
    EXPECT_EQ(switches_until_housekeeping(2 * microsecond), 10);
    EXPECT_EQ(switches_until_housekeeping(second), 1);
}

TEST(pace, work_is_heavy_where_long_runs_recur_however_short_those_between_them) {
    heavy_work_detector detector;
    const nanoseconds grain = 50 * microsecond;
    const nanoseconds long_run = tuning::longest_urgent_run;
    EXPECT_FALSE(detector.observe(second, grain, long_run));
    EXPECT_FALSE(detector.observe(second + microsecond, grain, microsecond));
    EXPECT_TRUE(detector.observe(second + millisecond, grain, long_run));
    EXPECT_FALSE(detector.observe(2 * second, grain, long_run));
    EXPECT_TRUE(detector.observe(3 * second, tuning::heavy_grain, long_run));
}

TEST(poll_backoff, pauses_only_after_several_wake_ups_in_vain_that_come_close_together) {
    const auto pauses = [](nanoseconds gap, int useful_one_in) {
        poll_backoff backoff;
        for (int visit = 1; visit <= 20; ++visit) backoff.note_visit(visit * gap, visit % useful_one_in == 0);
        return backoff.paused_until() != 0;
    };
    EXPECT_TRUE(pauses(100 * microsecond, 100));
    EXPECT_TRUE(pauses(100 * microsecond, 10));
    EXPECT_FALSE(pauses(100 * microsecond, 2));
    EXPECT_FALSE(pauses(2 * millisecond, 100));
}

TEST(pace, work_earns_patience_with_chatter_for_no_more_than_a_quarter_of_its_time) {
    EXPECT_EQ(patience_with_chatter(200 * microsecond), 50 * microsecond);
    EXPECT_EQ(patience_with_chatter(second), tuning::longest_patience_with_chatter);
}

TEST(pace, a_short_batch_of_fine_work_wakes_nobody) {
    EXPECT_FALSE(is_worth_sharing(0, second, second));
    EXPECT_FALSE(is_worth_sharing(100, 100, 0));
    EXPECT_TRUE(is_worth_sharing(100, 100, 2 * millisecond));
    EXPECT_TRUE(is_worth_sharing(1000, 1000, 0));
    EXPECT_TRUE(is_worth_sharing(1, 5 * microsecond, 0));
    EXPECT_EQ(extra_searchers_for(100, 100), 0);
    EXPECT_EQ(extra_searchers_for(1, second), 1);
    EXPECT_EQ(extra_searchers_for(1000, millisecond), tuning::wake_fan_out);
}

TEST(fairness, a_chain_gives_way_unless_the_queues_have_moved) {
    fairness order;
    order.restart(0);
    EXPECT_FALSE(order.ends_chain(tuning::ring_patience - 1, 0));
    EXPECT_FALSE(order.ends_chain(tuning::ring_patience, 1));
    EXPECT_TRUE(order.ends_chain(2 * tuning::ring_patience, 1));
}

TEST(fairness, a_ring_starves_only_while_it_has_goroutines_and_none_leaves) {
    fairness order;
    order.restart(0);
    EXPECT_FALSE(order.ring_is_starved(millisecond, 0, 0));
    EXPECT_FALSE(order.ring_is_starved(2 * millisecond, 1, 5));
    EXPECT_TRUE(order.ring_is_starved(3 * millisecond, 1, 5));
}

TEST(fairness, unburies_only_a_few_goroutines_from_under_a_quick_stream) {
    const auto unburies = [](std::uint32_t count, std::uint32_t batches, nanoseconds elapsed) {
        fairness order;
        order.restart(second);
        return order.unburies_spawned(second + elapsed, count, batches);
    };
    EXPECT_TRUE(unburies(6, 20, tuning::ring_patience));
    EXPECT_FALSE(unburies(6, 20, tuning::ring_patience - 1));
    EXPECT_FALSE(unburies(6, 20, 10 * tuning::ring_patience));
    EXPECT_FALSE(unburies(tuning::few_spawned + 1, 1000, tuning::ring_patience));
}

TEST(fairness, ageing_speeds_up_only_while_the_aged_spawn_nothing) {
    fairness order;
    EXPECT_EQ(order.age(1, 100, 0, false), 0U);
    EXPECT_EQ(order.age(2, 100, 1, false), 1U);
    EXPECT_EQ(order.age(3, 90, 2, false), 2U);
    EXPECT_EQ(order.age(4, 80, 2, true), 4U);
    EXPECT_EQ(order.age(5, 200, 3, false), 1U);
}

TEST(preemption, needs_both_a_used_slice_and_somebody_who_waits) {
    using enum preemption_kind;
    const nanoseconds slice = tuning::time_slice;
    EXPECT_EQ(choose_preemption({.length = second}), none);
    EXPECT_EQ(choose_preemption({.length = slice - 1, .others_wait = true}), none);
    EXPECT_EQ(choose_preemption({.length = slice, .others_wait = true}), by_alarm);
    EXPECT_EQ(choose_preemption({.length = tuning::class_slice, .other_class_is_owed = true}), by_alarm);
    EXPECT_EQ(choose_preemption({.length = second, .alarm_is_awaited_for = 2 * slice, .others_wait = true}), by_retake);
    EXPECT_EQ(choose_preemption({.length = slice, .processor_is_surplus = true}), by_retake);
}

TEST(preemption, queues_and_preempted_threads_alternate) {
    service_period period;
    period.restart_for_queues(second);
    EXPECT_FALSE(period.is_for_preempted(second + tuning::time_slice - 1));
    EXPECT_TRUE(period.is_for_preempted(second + tuning::time_slice));
    period.serve_preempted(2 * second);
    EXPECT_FALSE(period.preempted_have_had_theirs(2 * second));
    EXPECT_TRUE(period.preempted_have_had_theirs(2 * second + tuning::time_slice));
}

/// When the last of `count` long goroutines starts, if none ever finishes.
nanoseconds time_to_start(int count) {
    long_start_throttle throttle;
    throttle.note_first_deferral(0);
    nanoseconds now = 0;
    for (int started = 0; started < count; ++started) throttle.note_forced_start(now = throttle.next_start());
    return now;
}

TEST(long_start_throttle, starts_take_linear_time_while_none_finishes_and_slow_down_once_one_does) {
    EXPECT_LT(time_to_start(1000), 10 * time_to_start(100));
    long_start_throttle throttle;
    for (int started = 0; started < 21; ++started) throttle.note_forced_start(10 * second);
    EXPECT_LT(throttle.next_start(), 10 * second + millisecond);
    throttle.note_finish(10 * second);
    EXPECT_EQ(throttle.next_start(), 10 * second + tuning::patience_with_long_goroutines);
    throttle.note_finish(10 * second + 300 * millisecond);
    EXPECT_EQ(throttle.next_start(), 10 * second + 600 * millisecond);
}

TEST(run_history, one_overrun_is_forgiven_and_a_light_goroutine_is_not_judged_by_its_site) {
    run_history site;
    site.note_overrun(2);
    EXPECT_EQ(urgent_trial_odds({}, site, false), 1U);
    for (int more = 0; more < 10; ++more) site.note_overrun(2);
    EXPECT_EQ(urgent_trial_odds({}, site, false), 32U);
    EXPECT_EQ(urgent_trial_odds({.weight = run_history::light}, site, false), 1U);
    EXPECT_EQ(urgent_trial_odds({.weight = run_history::light}, site, true), 32U);
}

TEST(run_history, a_goroutine_blocks_as_its_site_does_until_it_shows_otherwise) {
    run_history site;
    EXPECT_FALSE(is_likely_to_block({}, site));
    site.note_blocking();
    EXPECT_TRUE(is_likely_to_block({}, site));
    EXPECT_FALSE(is_likely_to_block({.has_own_credit = 1}, site));
}

TEST(blocking_review, ends_a_detached_run_that_computes_or_has_stopped_blocking) {
    using enum blocking_review::verdict;
    blocking_review run;
    run.begin(0, 0);
    EXPECT_EQ(run.review(10 * microsecond, 1), has_blocked);
    EXPECT_EQ(run.review(10 * millisecond, 2), has_stopped_blocking);
    run.begin(0, 0);
    for (int call = 0; call < tuning::most_sections_between_blocks; ++call) ASSERT_EQ(run.review(0, 0), undecided);
    EXPECT_EQ(run.review(0, 0), has_stopped_blocking);
}

TEST(cpu_debt, a_p_pauses_for_no_longer_than_it_has_run_or_than_is_owed) {
    cpu_debt debt;
    debt.borrow(tuning::cpu_debt_to_repay - 1);
    EXPECT_EQ(debt.take_pause(second), 0);
    debt.borrow(2 * millisecond + 1);
    EXPECT_EQ(debt.take_pause(millisecond), millisecond);
    EXPECT_EQ(debt.take_pause(second), 2 * millisecond);
    EXPECT_EQ(debt.repay(second), 0);
}

/// Two classes, of weights 300 and 100.
struct two_shares : ::testing::Test {
    two_shares() {
        large.reset(300, clock);
        small.reset(100, clock);
    }
    void run(cpu_share& chosen, nanoseconds length) {
        chosen.note_chosen(clock);
        chosen.charge(length, clock);
    }

    cpu_share::clock clock;
    cpu_share large;
    cpu_share small;
};

TEST_F(two_shares, follow_the_weights_and_neither_saves_up) {
    for (int slice = 0; slice < 1000; ++slice) run(small, millisecond);
    for (int slice = 0; slice < 1000; ++slice) run(large.is_behind(small) ? large : small, millisecond);
    EXPECT_NEAR(static_cast<double>(large.cpu_time()) / millisecond, 750, 5);
}

TEST_F(two_shares, divide_ps_that_choose_at_the_same_moment) {
    int for_large = 0;
    for (int chosen = 0; chosen < 64; ++chosen)
        for_large += large.rank(for_large) < small.rank(chosen - for_large) ? 1 : 0;
    EXPECT_NEAR(for_large, 48, 1);
}

TEST_F(two_shares, still_follow_the_weights_after_a_year_of_many_cores_at_the_least_weight) {
    cpu_share least;
    least.reset(1, clock);
    for (int day = 0; day < 365; ++day) run(least, 192 * 86'400 * second);
    least.note_chosen(clock);
    for (int slice = 0; slice < 1000; ++slice) run(large.is_behind(small) ? large : small, 4 * millisecond);
    EXPECT_NEAR(static_cast<double>(large.cpu_time()) / millisecond, 3000, 100);
}

TEST(service_meter, leaves_out_waits_for_a_core_but_not_sleeps) {
    service_meter meter;
    meter.note_grant(0, false);
    EXPECT_EQ(meter.take_charge(3 * millisecond, second), 0) << "the thread has not arrived";
    meter.note_arrival({second, 7});
    EXPECT_EQ(meter.take_charge(6 * millisecond, second + millisecond), millisecond);
    meter.settle(9 * millisecond, {second + 4 * millisecond, 7});
    EXPECT_EQ(meter.take_charge(9 * millisecond), 3 * millisecond);

    meter.settle(14 * millisecond, {second + 5 * millisecond, 8});
    EXPECT_EQ(meter.take_charge(14 * millisecond), 5 * millisecond);
    meter.excuse(millisecond);
    EXPECT_EQ(meter.take_charge(17 * millisecond), 2 * millisecond);
}

TEST(service_meter, charges_a_loop_that_began_before_there_were_classes) {
    service_meter meter;
    meter.take_charge(5 * second);
    EXPECT_EQ(meter.take_charge(5 * second + millisecond, second), millisecond);
}

TEST(cpu_shortage, holds_back_first_the_class_that_has_had_most_and_never_the_one_that_has_had_least) {
    cpu_shortage shortage;
    const auto use = [&](nanoseconds on_two_cores) {
        shortage.add(on_two_cores, second);
        shortage.pass_time(millisecond, 0, 2);
    };
    const class_standing most{.behind = 2}, middle{.behind = 1, .ahead = 1}, least{.ahead = 2};
    for (int step = 0; step < 1000; ++step) use(1800 * microsecond);
    EXPECT_FALSE(shortage.holds_back(most));
    for (int step = 0; step < 1000 && !shortage.holds_back(most); ++step) use(2 * millisecond);
    EXPECT_TRUE(shortage.holds_back(most));
    EXPECT_FALSE(shortage.holds_back(middle));
    for (int step = 0; step < 1000; ++step) use(2 * millisecond);
    EXPECT_TRUE(shortage.holds_back(middle));
    EXPECT_FALSE(shortage.holds_back(least));
    for (int step = 0; step < 20; ++step) use(0);
    EXPECT_FALSE(shortage.holds_back(most));
}

TEST(lock_turns, a_thread_stands_back_only_if_it_returns_before_its_last_spin_has_paid) {
    const auto pause_after = [](nanoseconds spin, nanoseconds work) {
        lock_turns turns;
        turns.note_won(second - spin, second);
        return turns.time_to_look_again(second + work) - (second + work);
    };
    EXPECT_EQ(lock_turns().time_to_look_again(second), second);
    EXPECT_EQ(pause_after(200, 400), tuning::lock_turn);
    EXPECT_EQ(pause_after(80, 400), 0);
    EXPECT_EQ(pause_after(5000, 2000), 0);
}

TEST(watch_survey, a_watcher_is_needed_only_where_it_could_get_a_p_and_no_other_attends) {
    EXPECT_FALSE(watch_survey{}.is_needed(true, true));
    EXPECT_TRUE(watch_survey{.earliest = 1}.is_needed(true, false));
    EXPECT_FALSE(watch_survey{.earliest = 1}.is_needed(false, true));
    const watch_survey slow{.earliest = 1, .any_is_slow = true};
    EXPECT_TRUE(slow.is_needed(false, true));
    EXPECT_FALSE(slow.is_needed(false, false));
}

}  // namespace gort::detail::policy_test
