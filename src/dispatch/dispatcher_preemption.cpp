// dispatcher_preemption.cpp: threads that lose their P in the middle of a goroutine, and who gets that P next.
#include "dispatch/class_charges.hpp"
#include "dispatch/class_choice.hpp"
#include "dispatch/dispatcher.hpp"
#include "runtime/inspection.hpp"
#include "runtime/probe.hpp"

namespace gort::detail {

void dispatcher::hand_off(thread_record& worker, vacancy cause) noexcept {
    worker.kernel.set_alarm(tuning::grace_without_processor);
    const auto usage = read_usage_to_settle(worker);
    transaction changes(*this);
    preempted_.remove(worker);
    processor* own = worker.lease.surrender();
    if (own == nullptr) return;
    if (usage) end_service(*own, *usage);
    count_vacancy(*own, worker, cause);
    pass_on(changes, *own, monotonic_now(), cause);
}

bool dispatcher::reacquire(thread_record& worker) noexcept {
    {
        transaction changes(*this);
        preempted_.remove(worker);
        if (worker.lease.held() != nullptr) return true;
        if (processor* own = take_idle_for(runtime_.classes.of(*worker.current))) {
            grant_for_goroutine(changes, *own, worker, monotonic_now());
            return true;
        }
    }
    worker.kernel.set_alarm(tuning::grace_without_processor);
    return false;
}

void dispatcher::stop_until_granted(thread_record& worker) noexcept {
    worker.role.store(thread_role::stopped, std::memory_order_relaxed);
    worker.run.owes_stop.store(false, std::memory_order_relaxed);
    {
        scheduling_class& its_class = runtime_.classes.of(*worker.current);
        const auto usage = read_usage_to_settle(worker);
        const nanoseconds now = monotonic_now();
        transaction changes(*this, core_to_be_freed(worker));
        if (processor* own = worker.lease.surrender()) {
            if (usage) end_service(*own, *usage);
            count_vacancy(*own, worker, vacancy::preempted);
            pass_on(changes, *own, now, vacancy::preempted);
        }
        preempted_.add(worker, its_class);
        processor* spare = take_idle_for(its_class);
        if (spare == nullptr && !threads_.can_supply(now)) spare = take_awaiting_thread();
        if (spare != nullptr) grant_for_goroutine(changes, *spare, worker, now);
    }
    // A stopped thread must not keep another from going solo.
    const bool was_in_section = worker.lease.depth() != 0;
    if (was_in_section) worker.lease.leave();
    while (worker.dispatch.awaits_processor.load(std::memory_order_acquire)) {
        show_stack_if_asked(worker);
        worker.bell.wait();
    }
    if (was_in_section) static_cast<void>(worker.lease.enter());
    processor* granted = worker.lease.held();
    if (granted != nullptr && runtime_.classes.is_in_use()) granted->service.note_arrival(read_own_usage());
    // Release pairs with the acquire in `retake`, which cannot take the P until now.
    worker.role.store(thread_role::running, std::memory_order_release);
    if (granted == nullptr) worker.kernel.set_alarm(tuning::grace_without_processor);
}

bool dispatcher::retake(processor& wanted, thread_record& holder, retake_cause lesson, nanoseconds cpu_time) noexcept {
    const vacancy cause = lesson == retake_cause::blocked ? vacancy::blocked : vacancy::preempted;
    {
        transaction changes(*this);
        // Since the monitor looked, the thread may have begun a nap, or have slept and been granted this P again.
        const auto runs_user_code = [&] { return holder.role.load(std::memory_order_acquire) == thread_role::running; };
        if (holder.lease.held() != &wanted) return false;
        // Beforehand, since the thread reads them as soon as it finds its P gone.
        holder.run.lost_processor.store(lesson, std::memory_order_relaxed);
        const bool is_charged = lesson != retake_cause::none || runtime_.classes.is_in_use();
        holder.run.charged_cpu_time.store(is_charged ? cpu_time : 0, std::memory_order_relaxed);
        if (!holder.lease.try_retake(wanted, runs_user_code)) {
            holder.run.lost_processor.store(retake_cause::none, std::memory_order_relaxed);
            holder.run.charged_cpu_time.store(0, std::memory_order_relaxed);
            return false;
        }
        count_vacancy(wanted, holder, cause);
        scheduling_class& its_class = wanted.served();
        const nanoseconds now = monotonic_now();
        if (cause == vacancy::preempted && runtime_.classes.is_in_use()) end_service(wanted, {cpu_time, std::nullopt});
        pass_on(changes, wanted, now, cause);
        // It runs on until its alarm, a few milliseconds from now, but takes its place in line at once.
        if (cause == vacancy::preempted) {
            preempted_.add(holder, its_class);
            if (processor* spare = take_idle_for(its_class)) grant_for_goroutine(changes, *spare, holder, now);
        }
    }
    holder.kernel.set_alarm(tuning::grace_without_processor);
    return true;
}

void dispatcher::release_preempted() noexcept {
    release_count_.fetch_add(1, std::memory_order_relaxed);
    if (preempted_count() == 0) return;
    transaction changes(*this);
    while (thread_record* stopped = preempted_.oldest()) {
        preempted_.remove(*stopped);
        changes.wake(*stopped);
    }
}

void dispatcher::supply_preempted_threads() noexcept {
    transaction changes(*this);
    changes.rings_caretaker = true;
    if (std::exchange(has_supplied_thread_, false)) return;
    while (preempted_count() != 0 && !awaiting_thread_.empty()) {
        processor& own = *take_awaiting_thread();
        thread_record* of_its_class = choose_preempted(changes, own);
        grant_for_goroutine(changes, own, of_its_class != nullptr ? *of_its_class : *preempted_.oldest(),
                            monotonic_now());
    }
}

bool dispatcher::is_crowded(const scheduling_class& asked) const noexcept {
    const int procs = asked.is_capped() ? asked.cap.load(std::memory_order_relaxed) : processors_.max_procs();
    return long_start_throttle::is_crowded(asked.preempted_threads.load(std::memory_order_relaxed), procs);
}

bool dispatcher::has_startable_deferred(const scheduling_class& asked, nanoseconds now) const noexcept {
    return asked.deferred.size() != 0 &&
           (!is_crowded(asked) || now >= next_long_start_.load(std::memory_order_relaxed));
}

void dispatcher::defer(goroutine& long_one, nanoseconds now) noexcept {
    const transaction changes(*this);
    if (!runtime_.classes.any_of([](const scheduling_class& each) { return each.deferred.size() != 0; })) {
        throttle_.note_first_deferral(now);
        next_long_start_.store(throttle_.next_start(), std::memory_order_relaxed);
    }
    runtime_.classes.of(long_one).deferred.push(long_one);
}

goroutine* dispatcher::take_deferred(scheduling_class& served, nanoseconds now) noexcept {
    if (!has_startable_deferred(served, now)) return nullptr;
    const transaction changes(*this);
    if (!has_startable_deferred(served, now)) return nullptr;
    if (is_crowded(served)) {
        throttle_.note_forced_start(now);
        next_long_start_.store(throttle_.next_start(), std::memory_order_relaxed);
    }
    return served.deferred.take_share(1, 1).pop();
}

void dispatcher::note_preempted_has_finished(nanoseconds now) noexcept {
    const transaction changes(*this);
    throttle_.note_finish(now);
    next_long_start_.store(throttle_.next_start(), std::memory_order_relaxed);
}

bool dispatcher::has_work_for(const processor& own, nanoseconds now) const noexcept {
    return own.has_work() || own.served().has_ready_work() || own.timers.wake_time() <= now ||
           has_startable_deferred(own.served(), now);
}

/// The oldest that `own` can serve. If the P has no work of its own, it may change its class for that.
thread_record* dispatcher::choose_preempted(const transaction& changes, processor& own) noexcept {
    thread_record* found = changes.freed_core ? preempted_.take_turn(own.served(), *changes.freed_core)
                                              : preempted_.oldest_of(own.served());
    if (found != nullptr || own.has_work() || own.served().has_ready_work()) return found;
    return preempted_.find(
        [&](const thread_record& each) { return try_serve(own, *each.dispatch.preempted_in, monotonic_now()); });
}

void dispatcher::pass_on(transaction& changes, processor& own, nanoseconds now, vacancy cause) noexcept {
    if (own.is_urgent()) {
        changes.owes_last_look = true;
        return retire_urgent(changes, own);
    }
    if (processors_.is_surplus(own)) return retire_surplus(changes, own);
    scheduling_class* owed = nullptr;
    if (runtime_.classes.is_in_use()) {
        charge_served_class(own, now);
        owed = class_census::estimate(runtime_).owed_before(own.served());
    }
    if (owed != nullptr && owed->queued() == 0 && owed->preempted_threads > 0 && !own.has_work() &&
        try_serve(own, *owed, now)) {
        changes.owes_last_look = true;  // The class that it leaves may be below its cap now.
        return grant_for_goroutine(changes, own, *choose_preempted(changes, own), now);
    }
    // Only a worker can empty the P's queues for another class.
    const bool changes_class = owed != nullptr;
    const bool wants_worker = changes_class || has_work_for(own, now);
    service_period& period = own.housekeeping.period;
    // A preempted thread may hold any lock, so it goes first when a thread blocks that was not known to.
    const bool queues_go_first =
        changes_class || period.preempted_have_had_theirs(now) ||
        (cause == vacancy::detached && !period.is_for_preempted(now)) ||
        (cause == vacancy::preempted && is_crowded(own.served()) && has_startable_deferred(own.served(), now));
    thread_record* preempted = nullptr;
    if (!(wants_worker && queues_go_first && threads_.can_supply(now))) preempted = choose_preempted(changes, own);
    if (preempted != nullptr) {
        grant_for_goroutine(changes, own, *preempted, now);
    } else if (wants_worker) {
        if (cause != vacancy::detached || period.is_for_preempted(now)) period.restart_for_queues(now);
        if (changes_class) own.housekeeping.class_chosen_at = 0;
        start_worker(changes, own);
    } else {
        make_idle(own);
        changes.owes_last_look = true;
    }
}

void dispatcher::grant_for_goroutine(transaction& changes, processor& granted, thread_record& thread,
                                     nanoseconds now) noexcept {
    if (std::exchange(granted.search.is_searching, false)) {
        runtime_.counts.end_search();
        changes.owes_last_look = true;
    }
    count_up(granted.ticks);
    granted.activity.load.set(true, now);
    granted.seconds = static_cast<std::uint32_t>(now / second);
    if (preempted_.contains(thread)) granted.housekeeping.period.serve_preempted(now);
    if (probe* watching = active_probe()) watching->resumed(granted, thread);
    grant(changes, granted, thread);
}

void dispatcher::count_vacancy(processor& own, thread_record& thread, vacancy cause) noexcept {
    const bool is_preempted = cause == vacancy::preempted;
    (is_preempted ? runtime_.preemptions : runtime_.handoffs).fetch_add(1, std::memory_order_relaxed);
    if (probe* watching = active_probe())
        is_preempted ? watching->preempted(own, thread) : watching->handed_off(own, thread);
}

}  // namespace gort::detail
