#include "sched/section.hpp"

#include "sched/exit_freeze.hpp"
#include "sched/fork_guard.hpp"
#include "sched/housekeeping.hpp"
#include "sched/probe.hpp"
#include "sched/scheduler.hpp"
#include "sched/switching.hpp"

namespace gort::detail {

namespace {

void read_terms(scheduler& home, thread_record& thread) noexcept {
    lease::terms terms = thread.hold.settle();
    for (; must_freeze(thread); terms = thread.hold.settle()) freeze_outside_section(thread);
    thread.held = terms.held;
    thread.mode = terms.mode;
    if (terms.mode == sharing::shared && home.solo.pass(thread.hold) && terms.held == nullptr) home.note_solo_broken();
    if (terms.changed) terms.held->countdown = 0;
}

}  // namespace

thread_record& section::settle(thread_record& thread, entry kind) noexcept {
    if (thread.hold.depth() > 1) return thread;  // The outer section's terms hold until it ends.
    if (is_in_forked_child()) return settle_in_forked_child(thread, kind);
    scheduler& home = the_scheduler();
    read_terms(home, thread);
    if (!thread.is_worker || kind == entry::at_once) return thread;
    if (thread.held != nullptr && !thread.held->is_overdue()) {
        if (thread.mode == sharing::shared && has_heavy_fence()) try_going_solo(thread, monotonic_now());
        return thread;
    }

    if (thread.held == nullptr && kind == entry::may_switch && home.staff.rejoin(thread)) {
        read_terms(home, thread);
        if (thread.held != nullptr) return thread;
    }
    if (kind == entry::may_switch && !thread.must_stay()) {
        section inside(thread, inherited{});
        if (thread.held != nullptr) {
            home.preemptions.fetch_add(1, std::memory_order_relaxed);
            if (probe* watching = active_probe()) watching->overran(inside);
        }
        go_to_back(inside);
        inside.leave_open();
        return inside.thread();
    }
    if (thread.held != nullptr || thread.owes_stop.load(std::memory_order_relaxed)) {
        home.staff.give_way(thread);
        read_terms(home, thread);
    }
    return thread;
}

}  // namespace gort::detail
