#include "sched/switching.hpp"

#include <sched.h>

#include <chrono>
#include <thread>

#include <gort/goroutine.hpp>

#include "sched/bubble.hpp"
#include "sched/crash.hpp"
#include "sched/exit_freeze.hpp"
#include "sched/locals.hpp"
#include "sched/race_exposure.hpp"
#include "sched/scheduler.hpp"
#include "stack/traceback.hpp"

namespace gort::detail {

namespace {

/// Runs user code, outside the section, and with nobody above it to catch.
template <class Code>
[[gnu::always_inline]] inline auto run_outside(section& inside, Code code) noexcept {
    inside.step_out();
    try {
        return code();
    } catch (...) {
        report_uncaught_exception();
    }
}

/// After the goroutine's last step. The section is closed, and is open again afterwards.
[[gnu::always_inline]] inline void finish(scheduler& home, section& inside, goroutine& self) noexcept {
    for (;;) {
        if (self.extras.load(std::memory_order_relaxed) != nullptr) [[unlikely]]
            destroy_extras(self);
        inside.step_in(section::entry::at_once);
        // Before anyone is told, so that whoever joins it no longer counts it.
        count_up(inside.thread().goroutines_ended);
        completion* observer = std::exchange(self.observer, nullptr);
        if (observer == nullptr || !observer->finished(inside)) break;
        count_up(inside.thread().goroutines_started);
        inside.step_out();
        observer->clean_up();
    }
    thread_record& thread = inside.thread();
    if (self.home != nullptr) [[unlikely]]
        self.home->left(inside, self);
    // Its thread would go on owning its locks, and would let the next goroutine into a recursive one.
    if (thread.must_stay()) [[unlikely]]
        thread.must_exit = true;
    self.bound_stack = nullptr;
    self.has_movable_guard = false;
    self.state.store(activity::unused, std::memory_order_relaxed);
    home.records.release(thread.records, self);
}

/// The step has left its section open, and the goroutine enlisted.
inline void suspend(section& inside, goroutine& self) noexcept {
    inside.continue_on(this_thread());
    self.bound_stack = nullptr;
    self.has_movable_guard = false;
    self.context.store(needs_stack(), std::memory_order_release);
}

/// Gives up `own`, and returns when another goroutine has been bound to it.
[[gnu::always_inline]] inline thread_record& vacate(scheduler& home, thread_record& thread, stack& own,
                                                    goroutine* next) noexcept {
    destination target{};
    if (own.size_class == default_stack_class && own.guarded_by != guard_kind::movable) [[likely]] {
        target = aim_at(thread, next);
        home.stacks.release(thread.stacks, own);
    } else {
        thread.handed = next;
        thread.vacated = &own;
        target = own_stack(thread);
    }
    thread.save_to = &own.idle_context;
    return arrive(jump(own.notes, target.context, *target.notes, &thread));
}

}  // namespace

void run_goroutines_on_stack(arrival first) noexcept {
    mark_outermost_frame();
    report_exceptions_where_thrown();
    stack& own = *static_cast<thread_record*>(first.data)->handed->bound_stack;
    own.notes.arrive();
    section inside(arrive(first), section::inherited{});
    scheduler& home = the_scheduler();
    for (goroutine* self = inside.thread().handed;;) {
        inside.thread().current = self;
        home.initial_floating_point_mode.apply();
        const std::uint64_t parent_id = self->parent_id.load(std::memory_order_relaxed);
        const auto step = [self] {
            let_siblings_start();
            return self->step(self->body);
        };
        if (run_outside(inside, step) == step_result::finished) {
            finish(home, inside, *self);
        } else {
            suspend(inside, *self);
        }

        processor* held = inside.thread().must_exit ? nullptr : inside.held();
        self = held != nullptr ? held->pick_after_end(parent_id, inside.mode()) : nullptr;
        if (self != nullptr && self->context.load(std::memory_order_acquire) == needs_stack() &&
            self->size_class == own.size_class) {
            // It runs right here, on a warm stack and with no switch.
            self->context.store(nullptr, std::memory_order_relaxed);
            self->bound_stack = &own;
            self->has_movable_guard = own.guarded_by == guard_kind::movable;
        } else {
            inside.continue_on(vacate(home, inside.thread(), own, self));
            self = inside.thread().handed;
        }
    }
}

void go_to_back(section& inside) noexcept {
    goroutine& self = inside.self();
    if (processor* own = inside.held()) {
        own->push_woken(self, inside.mode());
        count_up(own->ticks);
    } else {
        the_scheduler().global_woken.push(self);
        the_scheduler().announce_work(sharing::shared);
    }
    switch_to(inside, self, nullptr);
}

namespace {

[[gnu::noinline]] void yield_thread(section& inside) noexcept {
    thread_record& thread = inside.thread();
    if (thread.hold.depth() > 1) return;
    if (inside.held() != nullptr) {
        the_scheduler().staff.give_way(thread);
        inside.refresh();
    } else {
        inside.step_out();
        if (const thaw_scope exiting; exiting.has_thawed()) {
            std::this_thread::sleep_for(std::chrono::milliseconds(1));  // Time for them to get somewhere.
        } else {
            sched_yield();
        }
        inside.step_in(section::entry::at_once);
    }
}

}  // namespace

}  // namespace gort::detail

void gort::yield() {
    using namespace detail;
    section inside(section::entry::may_switch);
    if (inside.thread().must_stay() || inside.thread().hold.depth() > 1) [[unlikely]]
        return yield_thread(inside);
    processor* own = inside.held();
    if (own == nullptr) [[unlikely]]
        return go_to_back(inside);
    goroutine& self = inside.self();
    goroutine* next = own->pick(inside.mode());
    // With nothing here, it goes on at once, unless there is something to be had elsewhere.
    if (next == nullptr && own->countdown >= 0 &&
        own->home.global_woken.size() + own->home.global_spawned.size() == 0) {
        return;
    }
    // One leaves the queue for one that joins it, so there is no more work than before to wake anyone for.
    own->push_woken(self, inside.mode());
    switch_to(inside, self, next);
}
