#include "sched/borrowed_cpu.hpp"

#include <algorithm>

#include "dispatch/class_choice.hpp"
#include "sched/scheduler.hpp"

namespace gort::detail {

namespace {

bool is_borrower_owed(const processor& own) noexcept {
    const scheduling_class* borrower = own.runtime.classes.latest_borrower.load(std::memory_order_relaxed);
    return borrower != nullptr && has_debt_to_repay() && borrower->share.is_behind(own.served().share);
}

bool must_stand_back(const thread_record& thread) noexcept {
    const cpu_shortage& shortage = the_scheduler().shortage;
    if (!shortage.is_mounting()) return false;
    const class_table& classes = thread.runtime->classes;
    const scheduling_class& its_class = classes.of(*thread.current);
    return its_class.share.is_far_ahead_of(classes.clock) &&
           shortage.holds_back(standing_of(classes, its_class, monotonic_now()));
}

}  // namespace

void borrow_cpu(nanoseconds used, scheduling_class* its_class) noexcept {
    scheduler& all = the_scheduler();
    class_table& classes = all.runtime.classes;
    // More comes at once only from a goroutine that no alarm could stop, and would slow the others long afterwards.
    all.debt.borrow(std::min(used, tuning::cpu_debt_limit));
    if (!classes.is_in_use() || its_class == nullptr) return;
    const nanoseconds now = monotonic_now();
    all.shortage.add(used, now);
    if (all.shortage.is_mounting()) repay_with_idle_time(now);
    const bool is_its_turn = all.shortage.is_over(now) || standing_of(classes, *its_class, now).behind == 0;
    its_class->share.note_running(now);
    its_class->share.charge(used, classes.clock, is_its_turn ? cpu_share::turn::own : cpu_share::turn::anothers);
    its_class->share.note_chosen(classes.clock);  // No P may be choosing.
    classes.latest_borrower.store(its_class, std::memory_order_relaxed);
}

void repay_with_idle_time(nanoseconds now) noexcept {
    scheduler& all = the_scheduler();
    const nanoseconds elapsed =
        std::clamp<nanoseconds>(now - all.idle_time_counted_at.exchange(now, std::memory_order_relaxed), 0, second);
    const int unused = all.runtime.counts.idle() + all.dispatch.awaiting_thread_count() +
                       (all.napper.load(std::memory_order_relaxed) != nullptr ? 1 : 0);
    all.debt.repay(all.has_cpu_limit() ? unused * elapsed : never);
    if (!all.runtime.classes.is_in_use()) return;
    const int procs = all.runtime.processors.max_procs();
    all.shortage.pass_time(elapsed, procs - unused,
                           std::min(procs, all.runtime.cpu_count.load(std::memory_order_relaxed)));
}

bool has_debt_to_repay() noexcept {
    return the_scheduler().debt.is_worth_repaying() && the_scheduler().has_cpu_limit();
}

bool repay_with_pause(thread_record& thread, processor& own, nanoseconds longest) noexcept {
    cpu_debt& debt = the_scheduler().debt;
    const dispatcher& dispatch = the_scheduler().dispatch;
    const unsigned releases = dispatch.release_count();
    nanoseconds now = monotonic_now();
    for (nanoseconds pause = debt.take_pause(std::min(now - thread.run.repaid_at, longest)); pause != 0;
         pause = debt.take_pause(tuning::class_slice)) {
        const bool is_busy = own.activity.load.is_running();
        if (is_busy) own.service.excuse(pause);
        sleep_thread_until(now + pause);
        thread.run.repaid_at = monotonic_now();
        const nanoseconds overslept = std::max<nanoseconds>(thread.run.repaid_at - (now + pause), 0);
        now = thread.run.repaid_at;
        if (is_busy) own.service.excuse(overslept);
        // A P with no work has only just woken, and nobody covers its timers or the poller.
        if (!is_busy || !is_borrower_owed(own)) break;
        if (dispatch.release_count() != releases || thread.lease.held() != &own) break;
        if (class_census::estimate(own.runtime).owed_before(own.served()) != nullptr) return true;
    }
    return false;
}

void note_class_chosen(const processor& own) noexcept {
    cpu_share::clock& clock = own.runtime.classes.clock;
    is_borrower_owed(own) ? own.served().share.limit_lead(clock) : own.served().share.note_chosen(clock);
}

bool must_wait_for_cpu(const thread_record& thread) noexcept {
    return the_scheduler().debt.is_at_limit() || must_stand_back(thread);
}

bool wait_for_cpu(const thread_record& thread) noexcept {
    const dispatcher& dispatch = the_scheduler().dispatch;
    const unsigned releases = dispatch.release_count();
    // Longer each time, so that hundreds of threads do not spend the repayments on waking.
    for (nanoseconds pause = 0;; sleep_thread_until(monotonic_now() + pause)) {
        repay_with_idle_time(monotonic_now());
        if (!must_wait_for_cpu(thread) || dispatch.release_count() != releases) return pause != 0;
        pause = must_stand_back(thread) ? std::clamp(2 * pause, tuning::kernel_tick, tuning::longest_stand_back)
                                        : std::clamp(2 * pause, tuning::pause_at_debt_limit, tuning::cpu_debt_limit);
    }
}

}  // namespace gort::detail
