#include "sched/urgent_work.hpp"

#include <algorithm>

#include "dispatch/class_charges.hpp"
#include "dispatch/class_choice.hpp"
#include "sched/exclusive_modes.hpp"
#include "sched/idling.hpp"
#include "sched/scheduler.hpp"
#include "sched/work_sources.hpp"

namespace gort::detail {

void urgent_work::begin(nanoseconds now) noexcept {
    cpu_time_ = section_.thread().kernel.cpu_time();
    has_run_any_ = false;
    begin_batch(now);
}

goroutine* urgent_work::next() noexcept {
    scheduler& all = the_scheduler();
    nanoseconds now = monotonic_now();
    own().activity.housekeeping_at.store(now, std::memory_order_relaxed);
    own().seconds = static_cast<std::uint32_t>(now / second);
    if (all.runtime.classes.is_in_use()) settle_with_served_class(own(), now);
    if (now >= budget_end_) enforce_budget(now);
    goroutine* found = nullptr;
    while (found == nullptr) {
        own().countdown = 1;
        if (goroutine* candidate = own().pick()) {
            admit(*candidate, now) ? void(found = candidate) : send_to_regular_processors(*candidate);
            continue;
        }
        own().activity.load.set(false, now);
        const nanoseconds used = borrow_cpu_time();
        // Regular Ps repay with half of their time, so they cannot keep up with more than that.
        if (all.has_cpu_limit() && all.debt.is_at_limit())
            pause_worker(section_, now + std::min(used, tuning::pause_at_debt_limit));
        now = monotonic_now();
        own().activity.housekeeping_at.store(now, std::memory_order_relaxed);
        if (!gather(now)) break;
        begin_batch(now);
    }
    if (std::exchange(has_sent_work_, false)) announce_global_work();
    has_run_any_ = has_run_any_ || found != nullptr;
    if (found == nullptr && std::exchange(section_.thread().run.has_met_events, false))
        all.urgent_polls.note_visit(now, has_run_any_);
    own().activity.load.set(found != nullptr, now);
    return found;
}

void urgent_work::begin_batch(nanoseconds now) noexcept {
    budget_ = std::min(tuning::urgent_budget_base + own().queued() * tuning::urgent_budget_for_each,
                       tuning::longest_urgent_budget);
    budget_end_ = now + budget_;
    own().activity.urgent_cpu_offset.store(cpu_time_ - now, std::memory_order_relaxed);
}

nanoseconds urgent_work::borrow_cpu_time() noexcept {
    const nanoseconds before = std::exchange(cpu_time_, section_.thread().kernel.cpu_time());
    the_scheduler().debt.borrow(cpu_time_ - before);
    return cpu_time_ - before;
}

/// By CPU time, since the kernel may have kept the thread waiting.
void urgent_work::enforce_budget(nanoseconds now) noexcept {
    budget_ -= borrow_cpu_time();
    budget_end_ = now + budget_;
    own().activity.urgent_cpu_offset.store(cpu_time_ - now, std::memory_order_relaxed);
    if (budget_ > 0) return;
    for (own().countdown = 1; goroutine* each = own().pick(); own().countdown = 1) {
        if (each->history.weight != run_history::unknown) each->history.note_overrun(1);
        send_to_regular_processors(*each);
    }
}

bool urgent_work::gather(nanoseconds now) noexcept {
    scheduler& all = the_scheduler();
    // An idle P can do it without any of these limits.
    const bool is_wanted = all.runtime.counts.idle() == 0 || all.dispatch.threads().uses_reserve();
    if (!is_wanted) return false;
    all.runtime.processors.for_each_active([&](processor& each) {
        run_timers(section_, each, now);
        if (&each != &own() && each.is_stalled(now) && !each.served().is_capped()) take_stranded(each, now);
    });
    if (!all.has_brisk_processor(now)) {
        all.urgent_poll_at.store(now, std::memory_order_relaxed);
        poll_without_waiting(section_, now);
    }
    take_from_urgent_queue(section_);
    return own().queued() != 0;
}

/// Takes what waits behind a goroutine that is not letting go. Heavy ones go to the global queue, to be seen only once.
void urgent_work::take_stranded(processor& stalled, nanoseconds now) noexcept {
    if (!stalled.has_work()) return;
    const queue_visit visit(section_.thread(), now);
    processor::woken_queue::thief thief(stalled.woken);
    goroutine_list taken;
    if (goroutine* next = thief.steal_next()) taken.push(*next);
    for (std::uint32_t left = stalled.woken.ring_size(); left > 0; --left) {
        if (goroutine* oldest = thief.steal_oldest()) taken.push(*oldest);
    }
    if (stalled.is_urgent())
        stalled.spawned.take_oldest(tuning::local_queue_capacity, section_.mode(),
                                    [&](goroutine* fresh) { taken.push(*fresh); });
    while (goroutine* each = taken.pop()) {
        const bool is_known = each->history.weight != run_history::unknown;
        const bool is_heavy = (is_known ? each->history : the_scheduler().history_of_site(*each).read()).is_heavy();
        // One that has been moved here only for its age has not been woken at all.
        const bool stays = (each->queue_key & goroutine::holds_plain_lock) != 0 ||
                           (!is_heavy && (stalled.is_urgent() || !each->is_unstarted()));
        stays ? own().push_woken(*each) : send_to_regular_processors(*each);
    }
}

bool urgent_work::admit(goroutine& candidate, nanoseconds now) noexcept {
    scheduler& all = the_scheduler();
    scheduling_class& its_class = all.runtime.classes.of(candidate);
    site_history& site = all.history_of_site(candidate);
    const std::uint32_t odds = urgent_trial_odds(candidate.history, site.read(), all.dispatch.is_crowded(its_class));
    const bool holds_lock = (candidate.queue_key & goroutine::holds_plain_lock) != 0 && !its_class.is_capped();
    if (!holds_lock && (all.dispatch.threads().uses_reserve() || own().random.below(odds) != 0 ||
                        !may_be_urgent(all.runtime.classes, its_class, now))) {
        return false;
    }
    serve_uncounted(own(), its_class);
    if (all.runtime.classes.is_in_use())
        all.runtime.classes.latest_borrower.store(&its_class, std::memory_order_relaxed);
    own().activity.urgent_site.store(&site, std::memory_order_relaxed);
    section_.thread().run.before_urgent_run = candidate.history;
    // The monitor looks more often only while an overrun is likely.
    if (candidate.history.is_heavy() || site.read().is_heavy()) {
        all.expects_overrun.store(true, std::memory_order_relaxed);
        all.runtime.monitor_bell.ring();
        site.update([](run_history& shared) { shared.weight -= shared.is_heavy() ? 1 : 0; });
    }
    candidate.history.weight = run_history::light;
    return true;
}

void urgent_work::send_to_regular_processors(goroutine& refused) noexcept {
    scheduling_class& its_class = own().runtime.classes.of(refused);
    (refused.is_unstarted() ? its_class.spawned : its_class.woken).push(refused);
    has_sent_work_ = true;
}

}  // namespace gort::detail
