// upcalls.cpp: what the layers below ask of the scheduler. runtime/upcalls.hpp has the contracts.
#include "runtime/upcalls.hpp"

#include "os/memory.hpp"
#include "sched/caretaker.hpp"
#include "sched/detached.hpp"
#include "sched/preemption.hpp"
#include "sched/scheduler.hpp"

namespace gort::detail {

void wake_searcher() noexcept {
    // No other P could help a class that is at its cap.
    const processor* own = this_thread().held;
    if (own == nullptr || !own->served().is_at_cap()) the_scheduler().dispatch.wake_searcher();
}

void queue_globally(goroutine_list& runnable) noexcept {
    scheduler& all = the_scheduler();
    const class_table& classes = all.runtime.classes;
    const bool all_are_busy = all.runtime.counts.idle() == 0 && all.has_urgent_cover();
    goroutine_list urgent;
    goroutine_list ordinary;
    while (goroutine* each = runnable.pop()) {
        scheduling_class& its_class = classes.of(*each);
        const bool holds_lock = (each->queue_key & goroutine::holds_plain_lock) != 0;
        if (!its_class.is_capped() && (holds_lock || all_are_busy)) {
            urgent.push(*each);
        } else if (its_class.is_default()) {
            ordinary.push(*each);
        } else {
            its_class.woken.push(*each);
        }
    }
    all.urgent.push(urgent);
    classes.default_class().woken.push(ordinary);
}

void announce_global_work() noexcept {
    scheduler& all = the_scheduler();
    full_fence();
    if (all.runtime.counts.wants_searcher()) {
        if (all.runtime.classes.is_in_use()) return all.take_last_look();
        return all.dispatch.wake_searcher();
    }
    if (all.runtime.classes.is_in_use()) all.end_nap();
    if (all.urgent.size() != 0 && all.dispatch.has_watcher()) request_watch(0);
}

void request_watch(nanoseconds deadline) noexcept {
    scheduler& all = the_scheduler();
    full_fence();  // Pairs with the one before a watcher's survey.
    if (all.dispatch.watch().covers(deadline, all.runtime.poller_in_use())) return;
    watch_survey found = all.survey(monotonic_now());
    found.earliest = std::min(found.earliest, deadline);
    all.dispatch.request_watch(found);
}

void hand_off_processor(thread_record& worker) noexcept {
    if (worker.runtime->classes.is_in_use()) begin_run_without_processor(worker, usage_of_this_thread().cpu_time);
    the_scheduler().dispatch.hand_off(worker, dispatcher::vacancy::blocked);
}

bool reacquire_processor(thread_record& worker) noexcept {
    const bool has_one = the_scheduler().dispatch.reacquire(worker);
    if (has_one) end_run_without_processor(worker);
    return has_one;
}

void yield_processor(thread_record& worker) noexcept {
    end_run_without_processor(worker);
    the_scheduler().dispatch.stop_until_granted(worker);
    if (worker.runtime->classes.is_in_use() && worker.lease.held() == nullptr)
        begin_run_without_processor(worker, usage_of_this_thread().cpu_time);
}

bool may_stay_detached(const thread_record& worker) noexcept {
    const scheduler& all = the_scheduler();
    const worker_threads& threads = all.dispatch.threads();
    const bool more_threads_come =
        !all.is_saturated.load(std::memory_order_relaxed) && threads.count() < threads.limit();
    return worker.run.is_detached && (all.dispatch.awaiting_thread_count() == 0 || more_threads_come);
}

void create_scheduler(runtime_state& runtime) noexcept {
    note_holds_pointers(make_immortal<scheduler>("the scheduler", runtime), sizeof(scheduler));
}

void start_scheduler_threads() noexcept {
    install_preemption_handler();
    start_first_threads(the_scheduler());
}

void release_preempted_threads() noexcept {
    the_scheduler().dispatch.release_preempted();
}

}  // namespace gort::detail
