// section_entry.cpp: the slow way into a section, for a thread whose lease has changed or that holds no P.
#include "goroutine/switching.hpp"
#include "process/exit_freeze.hpp"
#include "process/fork_guard.hpp"
#include "runtime/probe.hpp"
#include "runtime/section.hpp"
#include "sched/borrowed_cpu.hpp"
#include "sched/detached.hpp"
#include "sched/exclusive_modes.hpp"
#include "sched/scheduler.hpp"

namespace gort::detail {

namespace {

void read_terms(scheduler& all, thread_record& thread) noexcept {
    processor_lease::terms terms = thread.lease.revalidate();
    for (; must_freeze(thread); terms = thread.lease.revalidate()) freeze_outside_section(thread);
    thread.held = terms.held;
    thread.mode = terms.mode;
    if (terms.held != nullptr) terms.held->queue_mode = terms.mode;
    if (terms.mode == sharing::shared && all.runtime.solo.pass(thread.lease) &&
        (terms.held == nullptr || terms.held->is_urgent())) {
        all.solo_was_broken.store(true, std::memory_order_relaxed);
    }
    if (terms.changed) terms.held->countdown = 0;
}

/// Whether the goroutine goes on without a P, and without asking for one.
bool stays_detached(scheduler& all, thread_record& thread, runtime_section::entry kind) noexcept {
    if (thread.held != nullptr || thread.current == nullptr ||
        thread.role.load(std::memory_order_relaxed) != thread_role::running || !review_run_without_processor(thread)) {
        return false;
    }
    thread.run.owes_stop.store(false, std::memory_order_relaxed);
    if (kind != runtime_section::entry::at_once && must_wait_for_cpu(thread)) {
        thread.lease.leave();
        pause_detached_run(thread);
        static_cast<void>(thread.lease.enter());
        read_terms(all, thread);
    }
    return thread.held == nullptr;
}

}  // namespace

thread_record& runtime_section::revalidate(thread_record& thread, entry kind) noexcept {
    if (thread.lease.depth() > 1) return thread;  // The outer section's terms hold until it ends.
    if (is_in_forked_child()) return revalidate_in_forked_child(thread, kind);
    scheduler& all = the_scheduler();
    read_terms(all, thread);
    if (!thread.is_worker || stays_detached(all, thread, kind) || kind == entry::at_once) return thread;
    if (thread.held != nullptr && !thread.held->is_overdue()) {
        if (thread.mode == sharing::shared && has_heavy_fence()) try_exclusive_modes(thread, monotonic_now());
        return thread;
    }

    if (thread.held == nullptr && kind == entry::may_switch && reacquire_processor(thread)) {
        read_terms(all, thread);
        if (thread.held != nullptr) return thread;
    }
    if (kind == entry::may_switch && !thread.must_stay()) {
        runtime_section section(thread, inherited{});
        if (thread.held != nullptr) {
            all.runtime.preemptions.fetch_add(1, std::memory_order_relaxed);
            if (probe* watching = active_probe()) watching->overran(section);
            thread.current->history.note_overrun(1);
        }
        end_run_without_processor(thread);
        go_to_back(section);
        section.leave_open();
        return section.thread();
    }
    if (thread.held != nullptr || thread.run.owes_stop.load(std::memory_order_relaxed)) {
        yield_processor(thread);
        read_terms(all, thread);
    }
    return thread;
}

}  // namespace gort::detail
