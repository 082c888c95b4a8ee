#include "sched/waiter.hpp"

#include "os/fatal.hpp"
#include "sched/bubble.hpp"
#include "sched/exit_freeze.hpp"
#include "sched/fork_guard.hpp"
#include "sched/inspection.hpp"

namespace gort::detail {

namespace {

/// Does all of a wake-up but the queueing. False if the goroutine needs none: it sleeps with its thread, or is frozen.
bool mark_runnable(section& inside, goroutine& claimed) noexcept {
    const activity reason = claimed.state.load(std::memory_order_relaxed);
    if (reason == activity::runnable) {  // A timer has started it.
        if (probe* watching = active_probe()) watching->spawned(inside, claimed);
        return true;
    }
    if (claimed.home != nullptr && !claimed.home->woken(inside, claimed, reason)) return false;
    if (probe* watching = active_probe()) watching->readied(inside, claimed);
    thread_record* sleeper = claimed.sleeping_thread;
    // Release pairs with the acquire in block_thread, which may return from then on.
    claimed.state.store(activity::runnable, std::memory_order_release);
    if (sleeper != nullptr) sleeper->bell.ring();
    return sleeper == nullptr;
}

bool await_wake_up(thread_record& thread, const goroutine& self, nanoseconds deadline) noexcept {
    if (is_in_forked_child()) report_use_after_fork();
    const thaw_scope if_exiting;
    const auto is_woken = [&] { return self.state.load(std::memory_order_acquire) == activity::runnable; };
    const nanoseconds start = monotonic_now();
    const bool may_spin = the_scheduler().cpu_count.load(std::memory_order_relaxed) > 1;
    const nanoseconds spin_end = std::min(start + (may_spin ? thread.spinning.allowed() : 0), deadline);
    nanoseconds now = start;
    for (; now < spin_end; now = monotonic_now()) {
        if (is_woken()) return true;
        cpu_relax();
    }
    nanoseconds next_look = thread.is_main && deadline == never ? now + first_look_for_deadlock : never;
    for (; !is_woken(); now = monotonic_now()) {
        if (now >= deadline) {
            thread.spinning.note_wasted();
            return false;
        }
        if (now >= next_look) next_look = now + look_for_deadlock(now - start);
        show_stack_if_asked(thread);
        thread.bell.wait(std::min(deadline, next_look));
    }
    thread.spinning.note_woken_after(now - start);
    return true;
}

/// For a plain thread, and for a goroutine that has to stay on its thread, which then waits as in a system call.
bool block_thread(section& inside, const goroutine& self, nanoseconds deadline) noexcept {
    thread_record& thread = inside.thread();
    roster& staff = the_scheduler().staff;
    if (thread.is_worker) staff.step_aside(thread);
    count_up(thread.waits);
    thread.endless_waiter.store(deadline == never ? &self : nullptr, std::memory_order_release);
    thread.role.store(thread_role::waiting, std::memory_order_release);
    inside.step_out();
    const bool is_woken = await_wake_up(thread, self, deadline);
    thread.endless_waiter.store(nullptr);
    inside.step_in(section::entry::at_once);
    thread.role.store(thread_role::running, std::memory_order_relaxed);
    if (thread.is_worker && staff.rejoin(thread)) inside.refresh();
    return is_woken;
}

}  // namespace

nanoseconds announce_park(section& inside, goroutine& self, activity reason) noexcept {
    if (inside.thread().hold.depth() != 1) {
        fatal("a gort call blocked inside a move constructor or a destructor that gort was running");
    }
    const processor* own = inside.held();
    self.waiting_since.store(own != nullptr ? own->seconds : static_cast<std::uint32_t>(monotonic_now() / second),
                             std::memory_order_relaxed);
    if (self.home != nullptr) self.home->parked(inside, self, reason);
    probe* watching = active_probe();
    return watching != nullptr ? watching->parking(inside, reason) : 0;
}

void announce_return(section& inside, nanoseconds since) noexcept {
    if (since == 0) return;
    if (probe* watching = active_probe()) watching->unparked(inside, since);
}

void wake_slowly(section& inside, goroutine& claimed) noexcept {
    if (!mark_runnable(inside, claimed)) return;
    scheduler& home = the_scheduler();
    if (processor* own = inside.held()) {
        if (goroutine* displaced = own->own_queue(inside.mode()).put_next(&claimed)) {
            own->push_woken(*displaced, inside.mode());
        }
    } else {
        home.global_woken.push(claimed);
    }
    home.announce_work(inside.mode());
}

void queue_all(section& inside, goroutine_list& claimed) noexcept {
    processor* own = inside.held();
    goroutine_list homeless;
    // Of a larger batch, most would leave the cache again before their turn.
    const bool prefetches = claimed.size() <= processor::queue_capacity;
    while (goroutine* each = claimed.pop()) {
        if (!mark_runnable(inside, *each)) continue;
        if (prefetches) prefetch_stack(*each);
        if (own != nullptr) {
            own->push_woken(*each, inside.mode());
        } else {
            homeless.push(*each);
        }
    }
    if (!homeless.empty()) the_scheduler().global_woken.push(homeless);
}

void wake_several(section& inside, goroutine_list& claimed) noexcept {
    if (claimed.size() == 1) return wake(inside, *claimed.pop());
    queue_all(inside, claimed);
    // Waking plain threads leaves no work, and must not start a runtime that nobody has used.
    if (the_scheduler().is_started()) the_scheduler().announce_work(inside.mode());
}

bool park_slowly(section& inside, goroutine& self, activity reason, nanoseconds deadline) noexcept {
    const nanoseconds since = announce_park(inside, self, reason);
    bool is_woken = true;
    if (self.sleeping_thread != nullptr) {
        is_woken = block_thread(inside, self, deadline);
    } else {
        switch_to(inside, self, pick_next(inside));
    }
    announce_return(inside, since);
    return is_woken;
}

/// The steps of a wait_operation.
struct waiter {
    /// The winner of every wait that times out.
    static inline wait_node timeout_node{.outcome = wait_outcome::timed_out};

    static timer_node::result time_out(timer_node& timer, section& inside, nanoseconds /*now*/,
                                       goroutine_list& woken) noexcept {
        goroutine& owner = *timer.sleeper;
        if (claim(owner, timeout_node, inside.mode())) woken.push(owner);
        return timer_node::result::done;
    }

    /// A thread sleeps until its deadline by itself, unless that is in virtual time.
    static bool needs_timer(const wait_operation& operation, const goroutine& self) noexcept {
        return operation.time_ != never && (self.sleeping_thread == nullptr || self.home != nullptr);
    }

    /// Attempts the operation. `pending` means that it is enlisted, and that the caller has to park.
    [[gnu::always_inline]] static wait_outcome enlist(wait_operation& operation, section& inside) {
        if (operation.time_ == 0) {
            const wait_outcome outcome = operation.attempt(inside, nullptr);
            return outcome == wait_outcome::pending ? wait_outcome::timed_out : outcome;
        }
        struct resume_unless_pending {
            ~resume_unless_pending() {
                if (outcome != wait_outcome::pending) self.state.store(activity::runnable, std::memory_order_relaxed);
            }
            goroutine& self;
            wait_outcome outcome = wait_outcome::retry;  // Until the attempt has returned, for it may throw.
        } attempt{begin_wait(inside, operation.reason_)};
        attempt.outcome = operation.attempt(inside, &attempt.self);
        if (attempt.outcome == wait_outcome::pending && operation.is_limited()) {
            attempt.outcome = enlist_limits(operation, inside, attempt.self);
        }
        return attempt.outcome;
    }

    static wait_outcome enlist_limits(wait_operation& operation, section& inside, goroutine& self) noexcept {
        if (wait_queue* cancellation = operation.cancellation_) {
            wait_node& node = prepare_node(operation.cancellation_node_, self, nullptr, true);
            node.next = nullptr;
            bool is_canceled = false;
            {
                const runtime_lock guard(cancellation->lock, inside.mode());
                is_canceled = (guard.state & wait_queue::closed) != 0;
                if (!is_canceled) push_back(cancellation->waiters, node);
            }
            if (is_canceled && claim(self, node, inside.mode())) return withdraw(operation, inside, self);
        }
        if (operation.time_ == never) return wait_outcome::pending;
        if (std::exchange(operation.relative_, false)) operation.time_ = later_by(now_in(self.home), operation.time_);
        if (needs_timer(operation, self)) {
            operation.timeout_.when = operation.time_;
            operation.timeout_.fire = time_out;
            operation.timeout_.sleeper = &self;
            processor* own = inside.held();
            (own != nullptr ? own->home : the_scheduler()).add_timer(inside, operation.timeout_, self.home);
        }
        return wait_outcome::pending;
    }

    /// After the wait has been claimed: takes everything back, and says how it ended.
    [[gnu::always_inline]] static wait_outcome withdraw(wait_operation& operation, section& inside,
                                                        const goroutine& self) noexcept {
        const wait_node* winner = self.winner.load(std::memory_order_acquire);
        operation.withdraw(inside, winner);
        if (operation.time_ != never) timer_queue::cancel(operation.timeout_, inside.mode());
        if (winner == &operation.cancellation_node_) return wait_outcome::canceled;
        if (wait_queue* cancellation = operation.cancellation_) {
            const runtime_lock guard(cancellation->lock, inside.mode());
            unlink(cancellation->waiters, operation.cancellation_node_);
        }
        return winner->outcome;
    }

    [[gnu::always_inline]] static wait_outcome await(wait_operation& operation, section& inside) noexcept {
        goroutine& self = inside.self();
        nanoseconds deadline = needs_timer(operation, self) ? never : operation.time_;
        for (; !park(inside, self, operation.reason_, deadline); deadline = never) {
            if (!claim(self, timeout_node, inside.mode())) continue;  // A waker was first, and is about to say so.
            self.state.store(activity::runnable, std::memory_order_relaxed);
            break;
        }
        return withdraw(operation, inside, self);
    }

    static bool is_canceled(const wait_operation& operation) noexcept {
        return operation.cancellation_ != nullptr && operation.cancellation_->is_closed();
    }

    [[gnu::always_inline]] static wait_outcome run(wait_operation& operation, section& inside) {
        if (is_canceled(operation)) return wait_outcome::canceled;
        for (;;) {
            wait_outcome outcome = enlist(operation, inside);
            if (outcome == wait_outcome::pending) outcome = await(operation, inside);
            if (outcome != wait_outcome::retry) return outcome;
        }
    }

    /// As `run`, for a coroutine, which leaves its stack unless something of the thread's is tied to it.
    [[gnu::always_inline]] static wait_outcome run_until_suspended(wait_operation& operation, section& inside) {
        for (;;) {
            wait_outcome outcome = enlist(operation, inside);
            if (outcome == wait_outcome::pending) {
                operation.probed_since_ = 0;
                if (try_suspend(inside, inside.self(), operation.reason_, operation.probed_since_)) return outcome;
                outcome = await(operation, inside);
            }
            if (outcome != wait_outcome::retry) return outcome;
        }
    }
};

wait_outcome wait_operation::run() {
    section inside(section::entry::may_switch);
    return waiter::run(*this, inside);
}

wait_outcome wait_operation::run(section& inside) {
    return waiter::run(*this, inside);
}

wait_outcome wait_operation::start() {
    section inside(section::entry::may_switch);
    return waiter::is_canceled(*this) ? wait_outcome::canceled : waiter::run_until_suspended(*this, inside);
}

wait_outcome wait_operation::resume() {
    section inside(section::entry::at_once);
    announce_return(inside, probed_since_);
    const wait_outcome outcome = waiter::withdraw(*this, inside, inside.self());
    return outcome == wait_outcome::retry ? waiter::run_until_suspended(*this, inside) : outcome;
}

}  // namespace gort::detail
