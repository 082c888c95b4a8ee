#include "sched/detached.hpp"

#include "sched/borrowed_cpu.hpp"
#include "sched/scheduler.hpp"

namespace gort::detail {

namespace {

void charge_run(thread_record& thread, nanoseconds cpu_time) noexcept {
    const nanoseconds used = cpu_time - thread.run.charged_cpu_time.load(std::memory_order_relaxed);
    if (used <= 0 || used == cpu_time) return;
    thread.run.charged_cpu_time.store(cpu_time, std::memory_order_relaxed);
    // Once the goroutine has left, its record is no longer the thread's to read.
    borrow_cpu(used, thread.current != nullptr ? &thread.runtime->classes.of(*thread.current) : nullptr);
}

void note_blocking(goroutine& self) noexcept {
    self.history.note_blocking();
    the_scheduler().history_of_site(self).update([](run_history& site) { site.note_blocking(); });
}

void begin_detached_run(thread_record& thread) noexcept {
    const thread_usage usage = usage_of_this_thread();
    charge_run(thread, usage.cpu_time);
    begin_run_without_processor(thread, usage.cpu_time);
    thread.run.blocking.begin(usage.cpu_time, usage.blocks);
    thread.run.is_detached = true;
}

bool review_detached_run(thread_record& thread, goroutine& self) noexcept {
    const thread_usage usage = usage_of_this_thread();
    charge_run(thread, usage.cpu_time);
    const blocking_review::verdict verdict = thread.run.blocking.review(usage.cpu_time, usage.blocks);
    if (verdict == blocking_review::verdict::has_blocked) note_blocking(self);
    if (verdict == blocking_review::verdict::has_stopped_blocking) self.history.blocking_credit = 0;
    return verdict != blocking_review::verdict::has_stopped_blocking;
}

}  // namespace

void detach_if_likely_to_block(runtime_section& section, goroutine& next) noexcept {
    scheduler& all = the_scheduler();
    site_history& site = all.history_of_site(next);
    if (!is_likely_to_block(next.history, site.read()) || all.runtime.classes.of(next).is_capped()) return;
    if (next.history.has_own_credit == 0) {
        site.update([](run_history& shared) { shared.blocking_credit -= shared.blocking_credit != 0 ? 1 : 0; });
        next.history.has_own_credit = 1;
        next.history.blocking_credit = 2;
    } else {
        --next.history.blocking_credit;
    }
    section.held_processor()->housekeeping.screened_switches = tuning::screened_switches;
    all.dispatch.hand_off(section.thread(), dispatcher::vacancy::detached);
    section.refresh();
    begin_detached_run(section.thread());
}

bool review_run_without_processor(thread_record& thread) noexcept {
    goroutine& self = *thread.current;
    const retake_cause cause = thread.run.lost_processor.exchange(retake_cause::none, std::memory_order_relaxed);
    if (cause == retake_cause::overran) {
        self.history.weight = thread.run.before_urgent_run.weight;
        self.history.note_overrun(1);
    } else if (cause == retake_cause::blocked) {
        note_blocking(self);
        begin_detached_run(thread);
    } else if (thread.run.is_detached) {
        thread.run.is_detached = review_detached_run(thread, self);
    }
    if (thread.runtime->classes.of(self).is_capped()) thread.run.is_detached = false;
    return thread.run.is_detached;
}

void pause_detached_run(thread_record& thread) noexcept {
    if (wait_for_cpu(thread)) begin_detached_run(thread);  // Those sleeps were not the goroutine's.
}

void begin_run_without_processor(thread_record& thread, nanoseconds cpu_time) noexcept {
    nanoseconds none = 0;
    thread.run.charged_cpu_time.compare_exchange_strong(none, std::max<nanoseconds>(cpu_time, 1),
                                                        std::memory_order_relaxed);
}

void end_run_without_processor(thread_record& thread) noexcept {
    thread.run.is_detached = false;
    if (thread.run.charged_cpu_time.load(std::memory_order_relaxed) == 0) return;
    charge_run(thread, usage_of_this_thread().cpu_time);
    thread.run.charged_cpu_time.store(0, std::memory_order_relaxed);
}

}  // namespace gort::detail
