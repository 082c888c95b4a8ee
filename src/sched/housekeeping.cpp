#include "sched/housekeeping.hpp"

#include <sched.h>

#include <algorithm>

#include "dispatch/class_charges.hpp"
#include "dispatch/class_choice.hpp"
#include "policy/pace.hpp"
#include "sched/borrowed_cpu.hpp"
#include "sched/exclusive_modes.hpp"
#include "sched/scheduler.hpp"
#include "sched/work_sources.hpp"

namespace gort::detail {

namespace {

void set_pace(processor& own, nanoseconds now) noexcept {
    const std::uint64_t ticks = own.ticks.load(std::memory_order_relaxed);
    // The switch that led here ran no goroutine.
    const auto goroutines = static_cast<nanoseconds>(ticks - std::exchange(own.housekeeping.last_tick, ticks)) - 1;
    const nanoseconds elapsed = own.time_since_housekeeping(now);
    const nanoseconds grain = updated_grain(own.grain(), elapsed, goroutines);
    own.activity.housekeeping_at.store(now, std::memory_order_relaxed);
    own.activity.grain.store(grain, std::memory_order_relaxed);
    if (goroutines > 0 && the_scheduler().has_one_processor_awake())
        own.activity.grain_alone.store(grain, std::memory_order_relaxed);
    if (goroutines > 0 && own.housekeeping.heavy_work.observe(now, grain, elapsed / goroutines))
        own.activity.heavy_until.store(now + tuning::heavy_work_memory, std::memory_order_relaxed);
    own.seconds = static_cast<std::uint32_t>(now / second);
    own.favours_siblings = grain < tuning::fine_grain;
    const bool is_screened = own.housekeeping.screened_switches > 0;
    if (is_screened) --own.housekeeping.screened_switches;
    own.countdown = is_screened || own.runtime.is_shuffled ? 1 : switches_until_housekeeping(grain);
}

void age_spawned(processor& own, nanoseconds now) noexcept {
    global_queue<goroutine>& backlog = own.served().spawned;
    const std::uint32_t quota = own.housekeeping.order.age(now, own.spawned.size() + backlog.size(),
                                                           own.spawned.overtakings(), own.ring_credit != 0);
    if (own.spawned.size() == 0) return;
    auto aged = backlog.take_share(1, std::max(quota, 1U));
    own.spawned.take_oldest(quota, own.queue_mode, [&](goroutine* old) { aged.push(*old); });
    while (goroutine* old = aged.pop()) own.push_woken(*old);
}

void keep_order_fair(processor& own, nanoseconds now) noexcept {
    fairness& order = own.housekeeping.order;
    if (order.ends_chain(now, own.queue_picks) && own.queued() > 1) own.demote_next();
    if (order.ring_is_starved(now, own.woken.departures(), own.woken.ring_size()))
        own.ring_credit = own.woken.ring_size();
    // Not behind what has just been woken, or they would bury what that starts.
    if (own.ring_credit == 0 && order.unburies_spawned(now, own.spawned.size(), own.spawned.overtakings())) {
        own.spawned.take_oldest(tuning::few_spawned, own.queue_mode, [&](goroutine* old) { own.push_woken(*old); });
        own.ring_credit = own.woken.ring_size();
    }
    if (order.ageing_is_due(now)) age_spawned(own, now);
}

/// For GODEBUG=randomsched: puts any of the P's goroutines next.
void shuffle(processor& own) noexcept {
    auto queue = own.own_queue();
    if (own.random.below(2) == 0) own.favour_ring();
    if (own.random.below(2) == 0) own.ring_credit = 0;
    constexpr std::uint32_t reach = 16;
    for (std::uint32_t left = own.random.below(std::min(own.woken.ring_size(), reach)); left > 0; --left) {
        if (goroutine* skipped = queue.pop()) own.push_woken(*skipped);
    }
    for (std::uint32_t left = own.random.below(std::min(own.spawned.size(), reach)); left > 0; --left) {
        if (goroutine* skipped = own.spawned.pop(own.queue_mode)) own.push_woken(*skipped);
    }
}

/// A P may await a thread for ever, at the limit, or retire with work left, and a busy one never searches. So it takes
/// a little each time.
void cover_for_processors_without_thread(runtime_section& section, nanoseconds now) noexcept {
    const worker_threads& threads = the_scheduler().dispatch.threads();
    section.held_processor()->runtime.processors.for_each_active([&](processor& each) {
        const bool may_get_thread = each.status() == processor_status::idle && threads.count() < threads.limit();
        if (each.is_busy() || may_get_thread) return;
        run_timers(section, each, now);  // An idle P's too, since its watcher needs a thread as well.
        if (!each.has_work()) return;
        const queue_visit visit(section.thread(), now);
        processor::woken_queue::thief thief(each.woken);
        goroutine* fresh = nullptr;
        each.spawned.take_oldest(1, section.mode(), [&](goroutine* oldest) { fresh = oldest; });
        for (goroutine* taken : {thief.steal_next(), thief.steal_oldest(), fresh}) {
            if (taken != nullptr) adopt(section, *taken);
        }
    });
}

/// Returns how late the earliest timer was.
nanoseconds gather_work(runtime_section& section, processor& own, nanoseconds now) noexcept {
    scheduler& all = the_scheduler();
    // On a coarse P, light work would wait behind heavy work at each of its steps.
    const bool leaves_light_work = own.has_heavy_work(now) && (own.queued() != 0 || own.served().has_ready_work());
    const nanoseconds patience = leaves_light_work ? tuning::patience_with_urgent_processors : 0;
    const nanoseconds lateness = now - std::min(own.timers.earliest(), now);
    const bool runs_timers = lateness >= patience;
    if (runs_timers) run_timers(section, own, now);
    if (all.urgent.size() != 0 &&
        (!leaves_light_work || !all.has_urgent_cover() || all.urgent.size() > tuning::global_batch))
        take_from_urgent_queue(section);
    take_from_global_queues(section);
    if (now - own.housekeeping.polled_at >= poll_interval(own.grain()) &&
        (!leaves_light_work || now - all.urgent_poll_at.load(std::memory_order_relaxed) >= patience)) {
        poll_without_waiting(section, now);
    }
    if (now - own.housekeeping.looked_around_at >= tuning::busy_poll_interval) {
        own.housekeeping.looked_around_at = now;
        if (all.dispatch.awaiting_thread_count() > 0 ||
            own.runtime.processors.count() > own.runtime.processors.max_procs() ||
            all.dispatch.threads().count() >= all.dispatch.threads().limit()) {
            cover_for_processors_without_thread(section, now);
        }
        if (!own.runtime.topology.is_flat()) own.cpu.store(sched_getcpu(), std::memory_order_relaxed);
    }
    return runs_timers ? lateness : 0;
}

}  // namespace

void do_housekeeping(runtime_section& section, nanoseconds now) noexcept {
    processor& own = *section.held_processor();
    set_pace(own, now);
    const nanoseconds lateness = gather_work(section, own, now);
    keep_order_fair(own, now);
    if (const auto delay = own.housekeeping.delays.observe(now, own.queue_picks,
                                                           own.woken.ring_size() + own.spawned.size(), lateness)) {
        own.activity.delays.add(*delay);
        if (own.runtime.classes.is_in_use()) own.served().delays.add(*delay);
    }
    if (own.runtime.is_shuffled) shuffle(own);
    if (!own.search.is_searching) try_exclusive_modes(section.thread(), now);
}

void restart_housekeeping(runtime_section& section, nanoseconds now) noexcept {
    processor& own = *section.held_processor();
    own.search.thefts.restart(ledger_reading(section, now));
    own.activity.housekeeping_at.store(now, std::memory_order_relaxed);
    own.housekeeping.last_tick = own.ticks.load(std::memory_order_relaxed);
    own.housekeeping.next_solo_attempt = std::max(own.housekeeping.next_solo_attempt, now + tuning::solo_interval);
    own.housekeeping.order.restart(now);
}

bool choose_class(runtime_section& section, nanoseconds now) noexcept {
    processor& own = *section.held_processor();
    own.housekeeping.class_chosen_at = now;
    settle_with_served_class(own, now);
    scheduling_class& former = own.served();
    const class_census census = class_census::take(own.runtime, &own, now);
    const bool has_work = own.queued() != 0;
    scheduling_class* first = has_work ? census.owed_before(former) : census.first_waiting(former);
    if (first == nullptr || first == &former) {
        if (has_work || first != nullptr) note_class_chosen(own);
        return false;
    }
    move_queues_to_global(section);
    const bool has_changed = try_serve(own, *first, now);
    if (has_changed) note_class_chosen(own);
    if (former.queued() != 0) announce_global_work();
    own.housekeeping.period.restart_for_queues(now);
    // Within a class, its queues and its preempted threads alternate too.
    if (has_changed && first->preempted_go_next.exchange(!first->preempted_go_next.load(std::memory_order_relaxed),
                                                         std::memory_order_relaxed)) {
        own.housekeeping.period.serve_preempted(now);
    }
    return has_changed;
}

}  // namespace gort::detail
