#include "sched/scheduler.hpp"

#include <algorithm>
#include <mutex>

#include "os/environment.hpp"

namespace gort::detail {

scheduler::scheduler(runtime_state& shared)
    : runtime(shared),
      may_go_solo(process_environment().solo && has_heavy_fence()),
      may_nap(process_environment().nap),
      dispatch(shared) {
    scheduler_instance = this;
    const std::optional<int> chosen = process_environment().max_procs;
    dispatch.resize(chosen ? *chosen : default_max_procs(quota_),
                    chosen ? dispatcher::chooser::user : dispatcher::chooser::runtime);
}

void scheduler::take_last_look(const processor* except) noexcept {
    const auto class_has_work = [](const scheduling_class& each) { return each.demand() != 0 && !each.is_at_cap(); };
    const auto processor_has_work = [&](const processor& each) {
        return &each != except && each.has_work() && !each.served().is_at_cap();
    };
    const bool wakes = runtime.counts.last_look([&] {
        return queues.is_closed() || urgent.size() != 0 || runtime.classes.any_of(class_has_work) ||
               runtime.processors.any_active(processor_has_work);
    });
    if (wakes) dispatch.wake_searcher();
}

void look_after_idle_processor() noexcept {
    the_scheduler().take_last_look();
    the_scheduler().ensure_watcher(monotonic_now());
}

watch_survey scheduler::survey(nanoseconds now) const noexcept {
    watch_survey found{.io = runtime.poller_in_use(),
                       .any_polls = runtime.counts.searching() > dispatch.awaiting_thread_count()};
    bool has_stranded_work = urgent.size() != 0;
    runtime.processors.for_each_active([&](const processor& each) {
        const bool is_slow = each.is_slow(now);
        found.any_is_slow = found.any_is_slow || is_slow;
        found.any_polls = found.any_polls || (each.is_busy() && !is_slow && !each.is_urgent());
        // A P that switches all the time runs its own timers, and waking for them would only end its solo.
        if (is_slow || !each.is_busy() || !each.is_fine_grained())
            found.earliest = std::min(found.earliest, each.timers.wake_time());
        if (!is_slow || !each.is_stalled(now) || each.served().is_capped()) return;
        has_stranded_work = has_stranded_work || (each.is_urgent() ? each.has_work() : !each.woken.is_empty());
    });
    if (const nanoseconds resume = urgent_polls.paused_until();
        now < resume && found.io != nullptr && runtime.counts.idle() == 0) {
        found.io = nullptr;
        found.earliest = std::min(found.earliest, resume);
    }
    if (found.any_is_slow && runtime.counts.idle() == 0 && has_brisk_processor(now)) found.io = nullptr;
    // An idle P would get a searcher for it, if there were a thread.
    if (has_stranded_work && found.any_is_slow &&
        (runtime.counts.idle() == 0 || dispatch.awaiting_thread_count() > 0) &&
        runtime.counts.searching() <= dispatch.awaiting_thread_count()) {
        found.earliest = 0;
    }
    return found;
}

void scheduler::ensure_watcher(nanoseconds now) noexcept {
    const watch_survey found = survey(now);
    if (found.earliest == never && found.io == nullptr) return;
    if (!dispatch.watch().covers(found.earliest, found.io)) dispatch.request_watch(found);
}

void scheduler::end_nap() noexcept {
    if (napper.load(std::memory_order_relaxed) == nullptr) return;
    if (thread_record* sleeper = napper.exchange(nullptr)) sleeper->bell.ring();
}

bool scheduler::has_brisk_processor(nanoseconds now) const noexcept {
    return runtime.processors.any_active([&](const processor& each) {
        return each.is_busy() && !each.is_urgent() && each.activity.load.is_running() &&
               each.grain() < tuning::medium_grain && !each.is_slow(now);
    });
}

bool scheduler::has_preempted_for(const processor& own) const noexcept {
    return dispatch.preempted_count() > 0 && runtime.classes.any_of([&](const scheduling_class& each) {
        return each.preempted_threads.load(std::memory_order_relaxed) > 0 &&
               (&each == &own.served() || !each.is_at_cap());
    });
}

void scheduler::follow_cpu_limits() noexcept {
    const std::lock_guard guard(cpu_limits_lock_);
    const int cpus = affinity_cpu_count(has_chosen_affinity.load() ? monitor_thread.id() : 0);
    runtime.cpu_count.store(cpus, std::memory_order_relaxed);
    const int procs = default_max_procs(quota_, cpus);
    if (procs != runtime.processors.max_procs()) dispatch.resize(procs, dispatcher::chooser::runtime);
}

}  // namespace gort::detail
