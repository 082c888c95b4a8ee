#include "sched/work_sources.hpp"

#include "goroutine/waiter.hpp"
#include "policy/pace.hpp"
#include "sched/scheduler.hpp"

namespace gort::detail {

namespace {

/// What a timer or I/O has woken has waited already, so it goes ahead of the rest.
bool queue_ahead(runtime_section& section, goroutine_list& woken) noexcept {
    if (woken.empty()) return false;
    processor* own = section.held_processor();
    // If it ran after them, what it starts would overtake what they have started.
    if (own != nullptr) own->demote_next();
    queue_all(section, woken);
    if (own != nullptr) own->favour_ring();
    return true;
}

void abandon_kept_events(processor& own) noexcept {
    const event_set kept = std::exchange(own.housekeeping.kept_events, event_set::common);
    if (kept == event_set::common) return;
    if (poller* source = own.runtime.poller_in_use()) source->abandon(kept);
}

void choose_event_set(processor& own, poller& source, nanoseconds now) noexcept {
    const bool is_worth_it = own.runtime.is_shuffled
                                 ? own.random.below(4) != 0
                                 : is_worth_keeping_events(own.housekeeping.events_since_sleep, own.has_heavy_work(now),
                                                           the_scheduler().has_one_processor_awake());
    if (!is_worth_it || own.is_urgent()) return abandon_kept_events(own);
    own.housekeeping.kept_events = source.set_for(own.index);
}

bool poll_kept(runtime_section& section, poller& source, nanoseconds now) noexcept {
    const event_set kept = section.held_processor()->housekeeping.kept_events;
    if (kept == event_set::common) return false;
    poll_events events;
    source.collect_kept(kept, now, events);
    return deliver_events(section, source, events);
}

bool poll_unattended(runtime_section& section, poller& source, nanoseconds now) noexcept {
    scheduler& all = the_scheduler();
    if (all.dispatch.has_watcher() && all.dispatch.watch().watched() != nullptr) return false;
    // With so few Ps the count would only be one more cache line to share.
    const bool is_counted = all.runtime.processors.max_procs() > tuning::most_concurrent_polls;
    if (is_counted && all.polling_count.load(std::memory_order_relaxed) >= tuning::most_concurrent_polls) return false;
    poll_events events;
    if (!is_counted || all.polling_count.fetch_add(1, std::memory_order_relaxed) < tuning::most_concurrent_polls)
        source.collect(now, events);
    if (is_counted) all.polling_count.fetch_sub(1, std::memory_order_relaxed);
    return deliver_events(section, source, events);
}

}  // namespace

bool run_timers(runtime_section& section, processor& owning, nanoseconds now) noexcept {
    // An idle P's are given no slack: what they wake moves here, and then one wake-up serves both.
    if ((owning.is_busy() ? owning.timers.wake_time() : owning.timers.earliest()) > now) return false;
    goroutine_list woken;
    owning.timers.fire_due(section, now, woken);
    return queue_ahead(section, woken);
}

bool poll_without_waiting(runtime_section& section, nanoseconds now) noexcept {
    processor& own = *section.held_processor();
    poller* source = own.runtime.poller_in_use();
    const bool has_found = source != nullptr && poll_kept(section, *source, now);
    if (has_found && now - own.housekeeping.polled_at < tuning::busy_poll_interval) return true;
    own.housekeeping.polled_at = now;
    if (source == nullptr) return false;
    choose_event_set(own, *source, now);
    return poll_unattended(section, *source, now) || has_found;
}

void stop_keeping_events(processor& own) noexcept {
    own.housekeeping.events_since_sleep = 0;
    abandon_kept_events(own);
}

bool deliver_events(runtime_section& section, poller& source, const poll_events& events) noexcept {
    if (events.count == 0) return false;
    section.thread().run.has_met_events = true;
    if (processor* own = section.held_processor()) own->housekeeping.events_since_sleep += events.count;
    goroutine_list woken;
    source.deliver(section, events, woken);
    return queue_ahead(section, woken);
}

bool take_from_global_queues(runtime_section& section) noexcept {
    processor& own = *section.held_processor();
    scheduling_class& served = own.served();
    const int procs = own.runtime.processors.max_procs();
    bool found = false;
    if (served.woken.size() != 0) {
        // Taking more than a full ring has room for would only send others the opposite way.
        const std::uint32_t queued = own.woken.ring_size();
        auto taken =
            served.woken.take_share(procs, queued < tuning::local_queue_capacity / 2 ? tuning::global_batch : 1);
        found = !taken.empty();
        while (goroutine* each = taken.pop()) {
            prefetch_stack(*each);
            own.push_woken(*each);
        }
        if (found && queued == 0) own.favour_ring();
    }
    if (own.spawned.size() == 0) {
        auto taken = served.spawned.take_share(procs, tuning::global_batch);
        found = found || !taken.empty();
        while (goroutine* each = taken.pop()) own.push_spawned(*each);
    }
    return found;
}

bool take_from_urgent_queue(runtime_section& section) noexcept {
    auto taken = the_scheduler().urgent.take_share(1, tuning::global_batch);
    bool found = false;
    while (goroutine* each = taken.pop()) found = adopt(section, *each) || found;
    if (found) section.held_processor()->favour_ring();
    return found;
}

bool adopt(runtime_section& section, goroutine& runnable) noexcept {
    processor& own = *section.held_processor();
    // An urgent P looks at each goroutine before it runs it.
    const bool stays = runnable.class_index() == own.queue_key || own.is_urgent();
    if (stays) {
        own.push_woken(runnable);
    } else {
        own.runtime.classes.of(runnable).woken.push(runnable);
        announce_global_work();
    }
    return stays;
}

void move_queues_to_global(runtime_section& section) noexcept {
    processor& own = *section.held_processor();
    scheduling_class& served = own.served();
    goroutine_list woken;
    goroutine_list spawned;
    const auto move = [&](goroutine& each, goroutine_list& batch, global_queue<goroutine> scheduling_class::* queue) {
        if (own.accepts(each)) return batch.push(each);
        (own.runtime.classes.of(each).*queue).push(each);
    };
    auto queue = own.own_queue();
    if (goroutine* next = queue.take_next()) move(*next, woken, &scheduling_class::woken);
    while (goroutine* each = queue.pop()) move(*each, woken, &scheduling_class::woken);
    while (goroutine* each = own.spawned.pop(own.queue_mode)) move(*each, spawned, &scheduling_class::spawned);
    served.woken.push(woken);
    served.spawned.push(spawned);
    own.housekeeping.delays.abandon();
}

}  // namespace gort::detail
