#include "sched/preemption.hpp"

#include "os/environment.hpp"
#include "os/errno_keeper.hpp"
#include "os/signals.hpp"
#include "runtime/inspection.hpp"
#include "sched/borrowed_cpu.hpp"
#include "sched/detached.hpp"
#include "sched/scheduler.hpp"
#include "stack/race_detector.hpp"

namespace gort::detail {

namespace {

chained_handler alarm_handler;

/// For a goroutine that never switches, and so never gets to the worker's own pause. True if it should give up its P.
bool pause_for_cpu_debt(thread_record& thread, processor& own) noexcept {
    if (own.is_urgent() || !has_debt_to_repay()) return false;
    thread.role.store(thread_role::stopped, std::memory_order_relaxed);
    const bool is_wanted = repay_with_pause(thread, own, never);
    thread.role.store(thread_role::running, std::memory_order_relaxed);
    return is_wanted;
}

/// The alarm was set some milliseconds ago, so whatever it was set for may be over.
void answer_alarm(thread_record& thread) noexcept {
    if (thread.role.load(std::memory_order_relaxed) != thread_role::running) return;
    processor* own = thread.lease.held();
    const bool is_in_section = thread.lease.depth() != 0;
    if (own != nullptr && !own->is_overdue() && (is_in_section || !pause_for_cpu_debt(thread, *own))) return;
    if (is_in_section) {
        // It gives way on entering its next section, or at the next alarm if it enters none.
        thread.run.owes_stop.store(own == nullptr, std::memory_order_relaxed);
        return thread.kernel.set_alarm(1);
    }
    if (own == nullptr && review_run_without_processor(thread)) {
        pause_detached_run(thread);
        return thread.kernel.set_alarm(tuning::grace_without_processor);
    }
    thread.run.was_preempted = true;
    if (own != nullptr) {
        thread.current->history.is_long = 1;
        the_scheduler().history_of_site(*thread.current).update([](run_history& site) { site.is_long = 1; });
    }
    thread.kernel.set_short_slice(false);
    yield_processor(thread);
}

void handle_alarm_signal(int number, siginfo_t* information, void* context) {
    const errno_keeper keeper;
    thread_record* thread = this_thread_if_known();
    if (thread == nullptr || !thread->kernel.acknowledge_alarm(*information)) {
        alarm_handler.pass_on(number, information, context);
        return;
    }
    const race_detector::ignored_scope ignored;
    const void* outer = std::exchange(thread->interrupted, context);
    show_stack_if_asked(*thread);
    answer_alarm(*thread);
    thread->interrupted = outer;
}

}  // namespace

bool wants_preemption() noexcept {
    return !process_environment().async_preempt_off;
}

void install_preemption_handler() noexcept {
    if (wants_preemption()) alarm_handler.install(kernel_thread::alarm_signal, handle_alarm_signal);
}

}  // namespace gort::detail
