#include "dispatch/dispatcher.hpp"

#include <algorithm>
#include <span>

#include "dispatch/class_charges.hpp"
#include "dispatch/class_choice.hpp"
#include "os/memory.hpp"

namespace gort::detail {

dispatcher::transaction::~transaction() {
    owner_.lock_.unlock();
    deliver();
    if (rings_monitor) owner_.runtime_.monitor_bell.ring();
    if (rings_caretaker) owner_.runtime_.caretaker_bell.ring();
    if (owes_last_look) look_after_idle_processor();
}

void dispatcher::transaction::wake(thread_record& thread) noexcept {
    if (&thread == this_thread_if_known()) return;
    if (&thread == owner_.watch_.watcher() && owner_.watch_.watched() != nullptr) {
        poller_ = owner_.watch_.watched();
        return;
    }
    if (bell_count_ == bells_.size()) deliver();
    bells_[bell_count_++] = &thread.bell;
}

void dispatcher::transaction::deliver() noexcept {
    for (doorbell* bell : std::span(bells_.data(), std::exchange(bell_count_, 0))) bell->ring();
    if (poller_ != nullptr) std::exchange(poller_, nullptr)->interrupt();
}

int dispatcher::resize(int procs, chooser by) noexcept {
    transaction changes(*this);
    if (user_has_chosen_ && by == chooser::runtime) return processors_.max_procs();
    user_has_chosen_ = by == chooser::user;
    procs = std::min(procs, most_procs);
    const int old = processors_.set_max_procs(procs);
    while (processors_.count() < procs) create_processor();
    const nanoseconds now = monotonic_now();
    // Downwards, so that P 0 is the first to be used.
    for (int index = processors_.count() - 1; index >= 0; --index) {
        processor& each = processors_.at(index);
        if (index < procs && each.status() == processor_status::retired) {
            each.assignment.is_urgent.store(false, std::memory_order_relaxed);
            pass_on(changes, each, now, vacancy::preempted);
        } else if (index >= procs && each.status() == processor_status::idle) {
            pass_on(changes, *take_idle(&each), now, vacancy::preempted);
        } else if (index >= procs && each.status() == processor_status::awaiting_thread) {
            awaiting_thread_.remove(each);
            --awaiting_thread_count_;
            if (std::exchange(each.search.is_searching, false)) runtime_.counts.end_search();
            retire_surplus(changes, each);
        }
    }
    // Workers that had gone to sleep for good may be spare now.
    if (procs < old) threads_.for_each_idle([&](thread_record& worker) { changes.wake(worker); });
    return old;
}

void dispatcher::wake_searcher() noexcept {
    // One caller waits for the lock on behalf of all. It looks at the counts only after the others have seen this set.
    if (searcher_is_requested_.load() || searcher_is_requested_.exchange(true)) return;
    transaction changes(*this);
    searcher_is_requested_.store(false);
    // Counting the searcher only once it has a P means that nobody ever relies on one that will not search.
    if (runtime_.counts.wants_searcher()) start_searcher(changes);
}

void dispatcher::wake_more_searchers(int count) noexcept {
    // Likewise, or a burst on a large machine would queue all of its threads at the lock.
    if (more_searchers_requested_.fetch_add(count, std::memory_order_relaxed) != 0) return;
    transaction changes(*this);
    count = std::min(more_searchers_requested_.exchange(0, std::memory_order_relaxed), tuning::most_wakes_at_once);
    for (; count > 0 && !idle_processors_.empty(); --count) start_searcher(changes);
}

void dispatcher::request_watch(const watch_survey& survey) noexcept {
    transaction changes(*this);
    bring_watch_forward(changes, survey);
    if (has_watcher() || !survey.is_needed(!idle_processors_.empty(), has_urgent_processor())) return;
    // A searcher looks at every timer and polls, and then watches.
    if (runtime_.counts.searching() > awaiting_thread_count() && !survey.any_is_slow) return;
    if (thread_record* worker = threads_.idle_one()) return changes.wake(*worker);
    watch_.lacks_thread = true;
    changes.rings_monitor |= std::exchange(monitor_is_asleep_, false);  // It asks again, if the system refuses.
    changes.rings_caretaker = true;
}

void dispatcher::release_processor(thread_record& worker, bool leaves_global_work) noexcept {
    const auto usage = read_usage_to_settle(worker);
    transaction changes(*this, core_to_be_freed(worker));
    preempted_.remove(worker);
    if (worker.held == nullptr && worker.lease.held() != nullptr) return;  // Granted one while it was preempted.
    processor* own = worker.lease.surrender();
    if (own == nullptr) return join_idle(changes, worker);
    if (usage) end_service(*own, *usage);
    if (own->is_urgent()) {
        retire_urgent(changes, *own);
    } else if (processors_.is_surplus(*own)) {
        if (own->has_work() || own->timers.size() != 0) return grant(changes, *own, worker);
        retire_surplus(changes, *own);
    } else if (thread_record* preempted = choose_preempted(changes, *own)) {
        grant_for_goroutine(changes, *own, *preempted, monotonic_now());
    } else if (own->queued() != 0 || (own->served().has_ready_work() && !leaves_global_work)) {
        own->housekeeping.period.restart_for_queues(monotonic_now());
        return grant(changes, *own, worker);
    } else {
        make_idle(*own);
    }
    join_idle(changes, worker);
}

dispatcher::sleep_kind dispatcher::plan_sleep(thread_record& worker, const watch_survey& survey) noexcept {
    worker.kernel.note_core();
    if (watch_.covers(survey.earliest, survey.io)) return sleep_kind::plain;
    transaction changes(*this);
    bring_watch_forward(changes, survey);
    if (worker.lease.held() != nullptr) return sleep_kind::none;
    watch_survey with_reports = survey;
    with_reports.earliest = watch_.deadline();
    watch_.lacks_thread = false;
    if (has_watcher() || !with_reports.is_needed(!idle_processors_.empty(), has_urgent_processor()))
        return sleep_kind::plain;
    watch_.begin(worker, survey.io);
    return sleep_kind::watch;
}

void dispatcher::end_watch(thread_record& worker, bool has_events) noexcept {
    const nanoseconds now = monotonic_now();
    transaction changes(*this);
    const bool is_due = watch_.end() <= now;
    if (worker.lease.held() != nullptr || !(is_due || has_events)) return;
    processor* taken = nullptr;
    if (threads_.can_employ() && !idle_processors_.empty()) {
        const auto has_due_timer = [&](processor& each) {
            if (each.status() == processor_status::idle && each.timers.wake_time() <= now) taken = &each;
            return taken != nullptr;
        };
        if (is_due) processors_.any_active(has_due_timer);
        taken = take_idle(taken);
    } else {
        taken = take_urgent();
    }
    if (taken != nullptr) grant(changes, *taken, worker);
}

bool dispatcher::try_dismiss(thread_record& worker) noexcept {
    const transaction changes(*this);
    const int wanted = std::max(static_cast<int>(idle_processors_.size()), 1);
    if (!threads_.is_idle(worker) || threads_.idle_count() <= wanted) return false;
    threads_.remove_idle(worker);
    // It may have been woken to watch.
    if (!has_watcher()) threads_.idle_one()->bell.ring();
    return true;
}

bool dispatcher::let_monitor_sleep() noexcept {
    const transaction changes(*this);
    monitor_is_asleep_ = !watch_.lacks_thread && !processors_.any_active([](const processor& each) {
        return each.is_busy() || each.status() == processor_status::awaiting_thread;
    });
    return monitor_is_asleep_;
}

worker_threads::creation dispatcher::reserve_thread(bool may_use_reserve, nanoseconds pause_after) noexcept {
    const nanoseconds now = monotonic_now();
    const transaction changes(*this);
    const worker_threads::creation result =
        threads_.reserve(awaiting_thread_count(), watch_.lacks_thread, may_use_reserve, now);
    if (result == worker_threads::creation::reserved) threads_.pause_creation(now + pause_after);
    return result;
}

void dispatcher::reserve_first_thread() noexcept {
    const transaction changes(*this);
    threads_.reserve(1, false, false, never);
}

void dispatcher::note_creation_failed() noexcept {
    const transaction changes(*this);
    threads_.note_creation_failed();
    threads_.pause_creation(monotonic_now() + tuning::pause_after_thread_refusal);
}

void dispatcher::thread_started(thread_record& worker) noexcept {
    transaction changes(*this);
    threads_.note_started();
    join_idle(changes, worker);
    changes.rings_caretaker = watch_.lacks_thread && !threads_.is_idle(worker);
}

void dispatcher::thread_exiting(thread_record& worker) noexcept {
    hand_off(worker, vacancy::blocked);
    transaction changes(*this);
    threads_.note_ended();
    employ_idle_workers(changes);
    changes.rings_caretaker = !awaiting_thread_.empty() || watch_.lacks_thread;
}

int dispatcher::set_thread_limit(int limit) noexcept {
    transaction changes(*this);
    const int old = threads_.set_limit(limit);
    employ_idle_workers(changes);
    changes.rings_caretaker = true;
    return old;
}

/// For a thread that is about to sleep. Empty where the kernel has other idle cores, or too many to find a match for.
std::optional<int> dispatcher::core_to_be_freed(thread_record& caller) const noexcept {
    caller.kernel.note_core();
    const int cores = runtime_.cpu_count.load(std::memory_order_relaxed);
    if (cores > tuning::threads_tried_for_core || processors_.max_procs() - runtime_.counts.idle() < cores)
        return std::nullopt;
    return caller.kernel.last_core();
}

void dispatcher::set_status(processor& own, processor_status status) noexcept {
    own.assignment.status.store(status, std::memory_order_relaxed);
    const bool is_in_use = status == processor_status::busy || status == processor_status::awaiting_thread;
    if (status != processor_status::busy) {
        const nanoseconds now = monotonic_now();
        own.activity.load.set(false, now);
        // Release pairs with a thief that finds no holder to ask, and then reads what that has queued in private.
        own.assignment.holder.store(nullptr, std::memory_order_release);
        if (!is_in_use && !own.is_urgent()) try_serve(own, runtime_.classes.default_class(), now);
    }
    // Threads without a regular P add their timers to P 0, at any time.
    processors_.set_active(
        own.index, is_in_use || own.timers.size() != 0 || own.index == 0 || (own.is_urgent() && own.has_work()));
}

void dispatcher::make_idle(processor& own) noexcept {
    set_status(own, processor_status::idle);
    idle_processors_.push_front(own);
    runtime_.counts.add_idle(1);
}

processor* dispatcher::take_idle(processor* preferred) noexcept {
    processor* taken = preferred != nullptr ? preferred : idle_processors_.front();
    if (taken == nullptr) return nullptr;
    idle_processors_.remove(*taken);
    runtime_.counts.add_idle(-1);
    return taken;
}

processor* dispatcher::take_idle_for(scheduling_class& wanted) noexcept {
    processor* first = idle_processors_.front();
    return first != nullptr && try_serve(*first, wanted, monotonic_now()) ? take_idle(first) : nullptr;
}

processor* dispatcher::take_awaiting_thread() noexcept {
    processor* taken = awaiting_thread_.pop_front();
    if (taken != nullptr) --awaiting_thread_count_;
    return taken;
}

processor* dispatcher::create_processor() noexcept {
    const int index = processors_.count();
    if (index == processor_limit) return nullptr;
    auto* made = make_immortal<processor>("a P", runtime_, runtime_.classes.default_class(), index,
                                          seeded_for_scheduling(static_cast<std::uint64_t>(index)));
    processors_.add(*made);
    return made;
}

bool dispatcher::has_urgent_processor() const noexcept {
    const int procs = processors_.max_procs();
    return urgent_count() < std::min({(procs + 1) / 2, tuning::most_urgent_processors});
}

processor* dispatcher::take_urgent() noexcept {
    if (!has_urgent_processor()) return nullptr;
    processor* taken = nullptr;
    for (int index = processors_.max_procs(); index < processors_.count(); ++index) {
        processor& each = processors_.at(index);
        if (each.status() == processor_status::retired && (taken == nullptr || each.has_work())) taken = &each;
    }
    if (taken == nullptr) taken = create_processor();
    if (taken == nullptr) return nullptr;
    taken->assignment.is_urgent.store(true, std::memory_order_relaxed);
    ++urgent_count_;
    return taken;
}

/// With no thread to empty it, it is left as an urgent P would be, and others take what it has.
void dispatcher::retire_surplus(transaction& changes, processor& own) noexcept {
    const bool has_leftovers = own.has_work() || own.timers.size() != 0;
    if (has_leftovers && threads_.can_employ()) return start_worker(changes, own);
    try_serve(own, runtime_.classes.default_class(), monotonic_now());
    own.assignment.is_urgent.store(has_leftovers, std::memory_order_relaxed);
    set_status(own, processor_status::retired);
    changes.owes_last_look = true;
}

void dispatcher::retire_urgent(transaction& changes, processor& own) noexcept {
    --urgent_count_;
    serve_uncounted(own, runtime_.classes.default_class());
    if (own.index >= processors_.max_procs()) return set_status(own, processor_status::retired);
    own.assignment.is_urgent.store(false, std::memory_order_relaxed);  // max_procs has grown meanwhile.
    pass_on(changes, own, monotonic_now(), vacancy::preempted);
}

void dispatcher::grant(transaction& changes, processor& granted, thread_record& thread) noexcept {
    threads_.remove_idle(thread);
    set_status(granted, processor_status::busy);
    if (runtime_.classes.is_in_use()) begin_service(granted, thread);
    granted.assignment.holder.store(&thread, std::memory_order_release);
    thread.lease.grant(granted);
    preempted_.remove(thread);  // After the grant, since a stopped thread goes on as soon as it sees this.
    changes.rings_monitor |= std::exchange(monitor_is_asleep_, false);
    changes.wake(thread);
}

void dispatcher::start_worker(transaction& changes, processor& own) noexcept {
    own.activity.housekeeping_at.store(monotonic_now(), std::memory_order_relaxed);
    if (threads_.can_employ()) return grant(changes, own, *threads_.idle_one_for(changes.freed_core, watch_.watcher()));
    set_status(own, processor_status::awaiting_thread);
    awaiting_thread_.push_back(own);
    ++awaiting_thread_count_;
    changes.rings_monitor |= std::exchange(monitor_is_asleep_, false);
    changes.rings_caretaker = true;
}

void dispatcher::start_searcher(transaction& changes) noexcept {
    runtime_.counts.begin_search();
    processor& own = *take_idle();
    own.search.is_searching = true;
    start_worker(changes, own);
}

void dispatcher::join_idle(transaction& changes, thread_record& worker) noexcept {
    threads_.add_idle(worker);
    employ_idle_workers(changes);
}

void dispatcher::employ_idle_workers(transaction& changes) noexcept {
    while (!awaiting_thread_.empty() && threads_.can_employ()) {
        grant(changes, *take_awaiting_thread(), *threads_.idle_one(watch_.watcher()));
        has_supplied_thread_ = true;
    }
}

void dispatcher::bring_watch_forward(transaction& changes, const watch_survey& survey) noexcept {
    if (has_watcher() && !watch_.covers(survey.earliest, survey.io)) changes.wake(*watch_.watcher());
    watch_.bring_forward(survey.earliest);
}

}  // namespace gort::detail
