#include "sched/monitor.hpp"

#include <sys/prctl.h>

#include <algorithm>
#include <array>
#include <span>

#include "dispatch/class_charges.hpp"
#include "dispatch/class_choice.hpp"
#include "os/environment.hpp"
#include "os/memory.hpp"
#include "process/exit_freeze.hpp"
#include "sched/borrowed_cpu.hpp"
#include "sched/preemption.hpp"
#include "sched/scheduler.hpp"
#include "sched/spreading.hpp"

namespace gort::detail {

namespace {

/// What the monitor knew of one P at its last pass.
struct observation {
    std::uint64_t ticks = 0;
    thread_record* holder = nullptr;
    nanoseconds since = 0;         ///< When those two were first seen.
    nanoseconds alarm_set_at = 0;  ///< 0 unless that run has been asked to end.
    nanoseconds cpu_time = 0;      ///< The holder's,
    nanoseconds cpu_read_at = 0;   ///< as of then; 0 if it has not been read since the holder changed.
};

struct retake_request {
    processor* wanted;
    observation* seen;
    retake_cause lesson;
};

class monitor {
public:
    [[noreturn]] void run() noexcept {
        for (;;) {
            pass();
            const bool is_exiting = exit_watch_.look(now_);
            if (!saw_activity_ && !is_exiting && dispatcher_.let_monitor_sleep()) {
                look_after_idle_processor();
                runtime_.monitor_bell.wait();
                period_ = tuning::longest_monitor_period;
            } else {
                runtime_.monitor_bell.wait(
                    std::min(monotonic_now() + std::min(period_, tuning::time_slice), next_deadline_));
            }
        }
    }

private:
    void pass() noexcept {
        now_ = monotonic_now();
        next_deadline_ = never;
        saw_activity_ = false;
        has_retaken_blocked_ = false;
        state_reads_ = 0;
        sleepers_seen_ = 0;
        request_count_ = 0;
        if (scheduler_.expects_overrun.exchange(false, std::memory_order_relaxed))
            next_deadline_ = now_ + tuning::longest_urgent_run;
        account_for_cpu();
        spreading_.review(now_);
        for (processor* each : in_order_of_inspection()) inspect(*each, seen_of(*each));
        if (request_count_ != 0) heavy_fence();
        for (const retake_request& each : std::span(requests_.data(), request_count_)) retake(each);
        scheduler_.ensure_watcher(now_);
        set_period();

        // A P that has awaited a thread for two whole passes may wait for ever.
        if (dispatcher_.awaiting_thread_count() == 0) awaiting_since_ = now_;
        if (now_ - awaiting_since_ >= 2 * tuning::longest_monitor_period) dispatcher_.supply_preempted_threads();
        if (saw_activity_) runtime_.pools.request_trim();
        if (now_ >= next_limits_check_ && process_environment().update_max_procs) {
            next_limits_check_ = now_ + second;
            scheduler_.follow_cpu_limits();
        }
    }

    void account_for_cpu() noexcept {
        repay_with_idle_time(now_);
        if (runtime_.classes.is_in_use()) {
            runtime_.processors.for_each_active([this](processor& each) {
                if (each.is_stalled(now_)) charge_for_stalled(each, now_);
            });
            census_ = class_census::take(runtime_, nullptr, now_);
            // A P that does not switch never chooses its class again, so this stands in for that.
            runtime_.processors.for_each_active([this](processor& each) {
                if (each.activity.load.is_running() && !each.is_urgent() &&
                    census_.owed_before(each.served()) == nullptr)
                    note_class_chosen(each);
            });
        }
        const nanoseconds elapsed = now_ - usage_read_at_;
        if (elapsed < tuning::longest_repayment) return;
        const nanoseconds total = scheduler_.debt.borrowed();
        const nanoseconds borrowed = total - std::exchange(borrowed_, total);
        const int cores = std::min(runtime_.processors.max_procs(), runtime_.cpu_count.load(std::memory_order_relaxed));
        scheduler_.is_saturated.store(has_kept_running(borrowed, cores * elapsed), std::memory_order_relaxed);
        usage_read_at_ = now_;
    }

    observation& seen_of(const processor& each) noexcept { return observations_[static_cast<std::size_t>(each.index)]; }

    /// Where a class is owed only some of the Ps, the longest runs give way.
    std::span<processor*> in_order_of_inspection() noexcept {
        std::size_t count = 0;
        runtime_.processors.for_each_active([&](processor& each) { active_[count++] = &each; });
        const std::span active(active_.data(), count);
        if (runtime_.classes.is_in_use())
            std::ranges::sort(active, {}, [this](const processor* each) { return seen_of(*each).since; });
        return active;
    }

    void inspect(processor& each, observation& seen) noexcept {
        const std::uint64_t ticks = each.ticks.load(std::memory_order_relaxed);
        thread_record* holder = each.assignment.holder.load(std::memory_order_acquire);
        const bool has_moved = ticks != seen.ticks || holder != seen.holder;
        if (holder != seen.holder) seen = {.holder = holder};
        if (has_moved) {
            seen.ticks = ticks;
            seen.since = now_;
            seen.alarm_set_at = 0;
        }
        saw_activity_ = saw_activity_ || has_moved || holder != nullptr;
        if (holder == nullptr) return;
        const thread_role role = holder->role.load(std::memory_order_relaxed);
        // A section, or a worker between goroutines, may call into a sanitizer, whose locks a preempted thread may
        // hold, or one that waits for its class's share.
        const bool is_stuck = !holder->lease.is_outside() && now_ - seen.since >= tuning::longest_monitor_period;
        if (is_stuck && (dispatcher_.preempted_count() > 0 || runtime_.classes.is_in_use()) &&
            holder->kernel.is_asleep().value_or(true))
            dispatcher_.release_preempted();
        if (role != thread_role::running) return;
        each.is_urgent() ? inspect_urgent(each, seen) : inspect_regular(each, seen, has_moved);
    }

    void inspect_urgent(processor& each, observation& seen) noexcept {
        const nanoseconds start = each.activity.housekeeping_at.load(std::memory_order_relaxed);
        if (now_ - start < tuning::longest_urgent_run) {
            if (now_ - overrun_seen_at_ < second)
                next_deadline_ = std::min(next_deadline_, start + tuning::longest_urgent_run);
            return;
        }
        seen.cpu_time = seen.holder->kernel.cpu_time();
        const nanoseconds least_cpu_used =
            seen.cpu_time - start - each.activity.urgent_cpu_offset.load(std::memory_order_relaxed);
        if (least_cpu_used >= tuning::longest_urgent_run / 2) return request_retake(each, seen, retake_cause::overran);
        if (seen.holder->kernel.is_asleep().value_or(false)) return request_retake(each, seen, retake_cause::blocked);
        // The kernel keeps its thread waiting, and would do the same to another.
        if (now_ - start >= tuning::time_slice) return request_retake(each, seen, retake_cause::none);
        next_deadline_ = std::min(next_deadline_, now_ + tuning::longest_urgent_run);
    }

    void inspect_regular(processor& each, observation& seen, bool has_moved) noexcept {
        thread_record& holder = *seen.holder;
        // A P counts switches to decide when to do housekeeping. If switches have become rare it is overdue, so ask for
        // it now. Ask the only busy P too, even if it never switches: housekeeping is where a P goes solo.
        const bool housekeeping_is_overdue = each.time_since_housekeeping(now_) > tuning::longest_monitor_period;
        if (housekeeping_is_overdue && (has_moved || scheduler_.has_one_processor_awake())) holder.lease.nudge();
        if (housekeeping_is_overdue) stall_seen_at_ = now_;
        // No watcher covers the timers of a P that switches often. Where Ps do stall at times, look when one is due.
        if (now_ - stall_seen_at_ < second && !dispatcher_.has_watcher() && each.timers.size() != 0) {
            next_deadline_ = std::min(next_deadline_, std::clamp(each.timers.wake_time(), now_, now_ + period_) +
                                                          tuning::housekeeping_overdue);
        }
        if (has_moved && each.grain() < scheduler_.grain_that_ends_nap()) return;

        const scheduling_class& served = each.served();
        const bool is_surplus = runtime_.processors.is_surplus(each);
        const bool has_work = each.queued() != 0 || served.demand() != 0 || lacks_urgent_cover(each, seen);
        const bool others_wait = has_work && (served.is_at_cap() || !find_help());
        const scheduling_class* first_waiting = census_.first_waiting(served);
        const bool other_class_waits = first_waiting != nullptr && first_waiting != &served && !find_help();

        // Even where nothing waits, a blocked thread loses its P in the end, so that the monitor can sleep.
        const bool is_worth_a_look = others_wait || other_class_waits || is_surplus || dispatcher_.urgent_count() > 0 ||
                                     now_ - std::max(seen.since, seen.cpu_read_at) >= tuning::time_slice;
        if (is_worth_a_look && retake_if_blocked(each, seen, has_moved)) return;
        if (!has_moved && has_debt_to_repay()) holder.kernel.set_alarm(1);

        const scheduling_class* owed = other_class_waits ? census_.owed_before(served) : nullptr;
        const long_run run{
            .length = now_ - seen.since,
            .alarm_is_awaited_for = seen.alarm_set_at != 0 && wants_preemption() ? now_ - seen.alarm_set_at : 0,
            .others_wait = others_wait,
            .other_class_is_owed = owed != nullptr,
            .processor_is_surplus = is_surplus,
            .processor_index = each.index};
        const preemption_kind kind = choose_preemption(run);
        if (kind == preemption_kind::none) return;
        if (owed != nullptr) census_.note_move(served, *owed);
        if (kind == preemption_kind::by_retake) request_retake(each, seen, retake_cause::none);
        if (seen.alarm_set_at == 0) seen.alarm_set_at = now_;
        each.overdue_tick.store(seen.ticks, std::memory_order_relaxed);
        holder.lease.nudge();
        holder.kernel.set_alarm(1);
    }

    /// Whether a timer, I/O or a woken goroutine waits for this P, as it may where no thread can be had for a watcher.
    bool lacks_urgent_cover(const processor& each, const observation& seen) const noexcept {
        if (scheduler_.has_urgent_cover() || now_ - seen.since < tuning::time_slice) return false;
        const poller* io = runtime_.poller_in_use();
        return each.timers.wake_time() <= now_ || scheduler_.urgent.size() != 0 || (io != nullptr && io->has_events());
    }

    /// Whether another P is free to take the work. Then it is on its way.
    bool find_help() noexcept {
        if (runtime_.counts.idle() == 0 && runtime_.counts.searching() <= dispatcher_.awaiting_thread_count())
            return false;
        scheduler_.end_nap();
        if (runtime_.counts.wants_searcher()) dispatcher_.wake_searcher();
        return true;
    }

    bool retake_if_blocked(processor& each, observation& seen, bool has_moved) noexcept {
        // A CPU clock that keeps up shows cheaply that the thread runs.
        const nanoseconds cpu_time = seen.holder->kernel.cpu_time();
        const nanoseconds used = cpu_time - std::exchange(seen.cpu_time, cpu_time);
        const nanoseconds before = std::exchange(seen.cpu_read_at, now_);
        const bool is_known = before != 0;
        if (is_known ? has_kept_running(used, now_ - before) : has_moved && period_ == tuning::longest_monitor_period)
            return false;

        std::optional<bool> is_asleep;
        if (state_reads_ < tuning::most_state_reads_in_a_pass) {
            if (!seen.holder->lease.ask_to_retake(each)) return false;
            full_fence();
            ++state_reads_;
            is_asleep = seen.holder->kernel.is_asleep();
        }
        if (is_asleep == true) {
            // The kernel has switched the thread out, or will switch it in, after the request: that is its fence.
            ++sleepers_seen_;
            retake({&each, &seen, retake_cause::blocked});
            return true;
        }
        // Without a reading of its own, a thread whose clock stands still is taken to be as the others that were read.
        const bool others_sleep = state_reads_ < tuning::most_state_reads_in_a_pass || sleepers_seen_ == state_reads_;
        if (is_asleep.has_value() || !is_known || used != 0 || has_moved || !others_sleep) return false;
        request_retake(each, seen, retake_cause::blocked);
        return true;
    }

    void request_retake(processor& wanted, observation& seen, retake_cause lesson) noexcept {
        if (seen.holder->lease.ask_to_retake(wanted)) requests_[request_count_++] = {&wanted, &seen, lesson};
    }

    void retake(const retake_request& request) noexcept {
        thread_record& holder = *request.seen->holder;
        const bool is_blocked = request.lesson == retake_cause::blocked;
        site_history* urgent_site = request.wanted->activity.urgent_site.load(std::memory_order_relaxed);
        if (!dispatcher_.retake(*request.wanted, holder, request.lesson, request.seen->cpu_time)) return;
        holder.kernel.set_short_slice(false);
        has_retaken_blocked_ = has_retaken_blocked_ || is_blocked;
        if (request.lesson != retake_cause::overran) return;
        urgent_site->update([](run_history& site) { site.note_overrun(2); });
        overrun_seen_at_ = now_;
    }

    void set_period() noexcept {
        if (has_retaken_blocked_) {
            period_ = tuning::shortest_monitor_period;
            quick_passes_left_ = tuning::quick_passes_after_retake;
        } else if (quick_passes_left_ > 0) {
            --quick_passes_left_;
        } else {
            period_ = std::min(2 * period_, tuning::longest_monitor_period);
        }
    }

    scheduler& scheduler_ = the_scheduler();
    dispatcher& dispatcher_ = scheduler_.dispatch;
    runtime_state& runtime_ = scheduler_.runtime;

    // Of the present pass.
    nanoseconds now_ = 0;
    nanoseconds next_deadline_ = never;  ///< When to look again, if that is sooner than the period.
    bool saw_activity_ = false;
    bool has_retaken_blocked_ = false;
    int state_reads_ = 0;
    int sleepers_seen_ = 0;
    class_census census_;
    std::array<processor*, processor_limit> active_;
    std::size_t request_count_ = 0;
    std::array<retake_request, processor_limit> requests_;

    // From pass to pass.
    nanoseconds period_ = tuning::longest_monitor_period;
    int quick_passes_left_ = 0;
    nanoseconds next_limits_check_ = 0;
    nanoseconds awaiting_since_ = 0;
    nanoseconds stall_seen_at_ = -second;
    nanoseconds overrun_seen_at_ = -second;
    nanoseconds usage_read_at_ = 0;
    nanoseconds borrowed_ = 0;
    spread_control spreading_;
    exit_watch exit_watch_;
    std::array<observation, processor_limit> observations_;
};

}  // namespace

void run_monitor() noexcept {
    prctl(PR_SET_TIMERSLACK, 5 * microsecond);  // The default of 50 us is longer than the shortest period.
    the_scheduler().monitor_thread.set_short_slice(true);
    make_immortal<monitor>("the monitor")->run();
}

}  // namespace gort::detail
