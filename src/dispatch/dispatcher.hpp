// dispatcher.hpp: matches threads with Ps, under one lock.
//
// A P without a thread is idle, or awaits one. A thread without a P is an idle worker, or is preempted in the middle
// of a goroutine, or runs on as a plain thread would. dispatcher.cpp has the workers between goroutines, and
// dispatcher_preemption.cpp those that lose or regain a P within one.
//
// Invariant: no P is idle while a preempted thread could use it, and no worker is idle while it could take a P that
// awaits one. Signal handlers use the dispatcher too, so its lock is taken only in a section, in a handler, or by the
// runtime's own code.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

#include "dispatch/preempted_threads.hpp"
#include "dispatch/watch_duty.hpp"
#include "dispatch/worker_threads.hpp"
#include "os/futex.hpp"
#include "os/intrusive_list.hpp"
#include "runtime/runtime.hpp"

namespace gort::detail {

class dispatcher {
public:
    explicit dispatcher(runtime_state& runtime) noexcept : runtime_(runtime), processors_(runtime.processors) {}

    enum class chooser { runtime, user };
    /// Sets max_procs, and returns the old number. Once the user has chosen, the runtime's choices are ignored.
    /// Surplus Ps that are busy retire a little later.
    int resize(int procs, chooser by) noexcept;

    /// Starts a worker on an idle P, unless one is searching already.
    void wake_searcher() noexcept;
    /// Starts that many, as far as there are idle Ps, however many search.
    void wake_more_searchers(int count) noexcept;
    /// Brings the watcher's deadline forward, or appoints a watcher if the survey calls for one.
    void request_watch(const watch_survey& survey) noexcept;

    // For a worker on its own stack.

    /// Gives up the thread's P, if any, and joins the idle workers. It may be granted a P at once.
    /// With `leaves_global_work`, only the caller's last look sees to what waits in the global queues.
    void release_processor(thread_record& worker, bool leaves_global_work) noexcept;

    enum class sleep_kind { none, plain, watch };
    /// `none` if it has been granted a P, though `plain` may be said then too: its bell has rung.
    /// After `watch`, it has to call `end_watch`.
    sleep_kind plan_sleep(thread_record& worker, const watch_survey& survey) noexcept;
    /// Takes a P if a timer is due or there are events.
    void end_watch(thread_record& worker, bool has_events) noexcept;
    /// Takes an idle worker off the list, if there are more than the idle Ps and the watcher's duty could use.
    bool try_dismiss(thread_record& worker) noexcept;

    // For a worker in the middle of a goroutine. runtime/upcalls.hpp describes the first three.

    enum class vacancy { blocked, detached, preempted };
    void hand_off(thread_record& worker, vacancy cause) noexcept;
    bool reacquire(thread_record& worker) noexcept;
    void stop_until_granted(thread_record& worker) noexcept;

    // For the monitor.

    /// After `ask_to_retake` and a heavy fence. False if the thread refused. `cpu_time` is the holder's.
    bool retake(processor& wanted, thread_record& holder, retake_cause lesson, nanoseconds cpu_time) noexcept;
    /// Lets every preempted thread run on without a P, since one of them may hold what a section waits for.
    void release_preempted() noexcept;
    /// Unless threads keep coming, gives the Ps that await one to preempted threads, since one of those may hold what
    /// creating a thread needs.
    void supply_preempted_threads() noexcept;
    /// True, with a promise to ring the monitor when that changes, if no P is in use and no watcher awaits a thread.
    bool let_monitor_sleep() noexcept;

    // For the caretaker, and the threads that it creates.

    worker_threads::creation reserve_thread(bool may_use_reserve, nanoseconds pause_after) noexcept;
    void reserve_first_thread() noexcept;
    /// The system has refused a reserved thread. Nobody asks again for a while.
    void note_creation_failed() noexcept;
    void thread_started(thread_record& worker) noexcept;
    void thread_exiting(thread_record& worker) noexcept;
    int set_thread_limit(int limit) noexcept;

    // Long goroutines that are held back: see policy/preemption.hpp.

    bool is_crowded(const scheduling_class& asked) const noexcept;
    bool has_startable_deferred(const scheduling_class& asked, nanoseconds now) const noexcept;
    void defer(goroutine& long_one, nanoseconds now) noexcept;
    goroutine* take_deferred(scheduling_class& served, nanoseconds now) noexcept;
    void note_preempted_has_finished(nanoseconds now) noexcept;

    // Anyone may read these at any time.

    const watch_duty& watch() const noexcept { return watch_; }
    const worker_threads& threads() const noexcept { return threads_; }
    bool has_watcher() const noexcept { return watch_.watcher() != nullptr; }
    int preempted_count() const noexcept { return preempted_.count(); }
    /// How often `release_preempted` has been called.
    unsigned release_count() const noexcept { return release_count_.load(std::memory_order_relaxed); }
    int awaiting_thread_count() const noexcept { return awaiting_thread_count_.load(std::memory_order_relaxed); }
    int urgent_count() const noexcept { return urgent_count_.load(std::memory_order_relaxed); }

private:
    class transaction;

    std::optional<int> core_to_be_freed(thread_record& caller) const noexcept;
    void set_status(processor& own, processor_status status) noexcept;
    void make_idle(processor& own) noexcept;
    processor* take_idle(processor* preferred = nullptr) noexcept;
    processor* take_idle_for(scheduling_class& wanted) noexcept;
    processor* take_awaiting_thread() noexcept;
    processor* create_processor() noexcept;
    bool has_urgent_processor() const noexcept;
    processor* take_urgent() noexcept;
    void retire_surplus(transaction& changes, processor& own) noexcept;
    void retire_urgent(transaction& changes, processor& own) noexcept;

    void grant(transaction& changes, processor& granted, thread_record& thread) noexcept;
    void grant_for_goroutine(transaction& changes, processor& granted, thread_record& thread, nanoseconds now) noexcept;
    void start_worker(transaction& changes, processor& own) noexcept;
    void start_searcher(transaction& changes) noexcept;
    void join_idle(transaction& changes, thread_record& worker) noexcept;
    void employ_idle_workers(transaction& changes) noexcept;
    void bring_watch_forward(transaction& changes, const watch_survey& survey) noexcept;

    bool has_work_for(const processor& own, nanoseconds now) const noexcept;
    thread_record* choose_preempted(const transaction& changes, processor& own) noexcept;
    void pass_on(transaction& changes, processor& own, nanoseconds now, vacancy cause) noexcept;
    void count_vacancy(processor& own, thread_record& thread, vacancy cause) noexcept;

    runtime_state& runtime_;
    processor_table& processors_;

    alignas(64) futex_lock lock_;  ///< Guards what follows, the table of Ps, and each P's assignment.
    using processor_list = intrusive_list<processor, &processor::in_dispatcher>;
    processor_list idle_processors_;
    processor_list awaiting_thread_;
    worker_threads threads_;
    long_start_throttle throttle_;
    bool has_supplied_thread_ = false;  ///< To a P that awaited one, since the monitor last asked.
    bool monitor_is_asleep_ = false;
    bool user_has_chosen_ = false;

    // What is read without the lock has cache lines of its own.
    alignas(64) watch_duty watch_;
    alignas(64) std::atomic<bool> searcher_is_requested_{false};
    std::atomic<int> more_searchers_requested_{0};
    alignas(64) preempted_threads preempted_;
    std::atomic<int> awaiting_thread_count_{0};
    std::atomic<int> urgent_count_{0};
    std::atomic<unsigned> release_count_{0};
    std::atomic<nanoseconds> next_long_start_{0};  ///< Mirrors the throttle.
};

/// Holds the lock, and puts off the wake-ups that the changes call for until it has been dropped.
class dispatcher::transaction {
public:
    explicit transaction(dispatcher& owner, std::optional<int> core = std::nullopt) noexcept
        : freed_core(core), owner_(owner) {
        owner.lock_.lock();
    }
    ~transaction();
    transaction(const transaction&) = delete;
    transaction& operator=(const transaction&) = delete;

    void wake(thread_record& thread) noexcept;

    bool rings_monitor = false;
    bool rings_caretaker = false;
    bool owes_last_look = false;          ///< A P has gone out of use, and no worker is about to sleep for it.
    const std::optional<int> freed_core;  ///< The caller's. The thread that gets its P had best wake there.

private:
    void deliver() noexcept;

    dispatcher& owner_;
    std::array<doorbell*, tuning::most_wakes_at_once> bells_;
    std::size_t bell_count_ = 0;
    poller* poller_ = nullptr;
};

/// What a worker does before it sleeps, for a P that no worker is about to sleep for. The scheduler defines it.
void look_after_idle_processor() noexcept;

}  // namespace gort::detail
