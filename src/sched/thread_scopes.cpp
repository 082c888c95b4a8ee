// thread_scopes.cpp: the scopes in which a goroutine lets go of its P, or keeps its thread.
#include <gort/thread.hpp>

#include "sched/scheduler.hpp"
#include "sched/section.hpp"

namespace gort {

using namespace detail;

blocking_scope::blocking_scope() noexcept {
    section inside(section::entry::at_once);
    if (inside.thread().is_worker && inside.thread().hold.depth() == 1)
        the_scheduler().staff.step_aside(inside.thread());
}

blocking_scope::~blocking_scope() {
    section inside(section::entry::at_once);
    if (inside.thread().is_worker && inside.thread().hold.depth() == 1) the_scheduler().staff.rejoin(inside.thread());
}

thread_lock::thread_lock() noexcept {
    ++this_thread().pins;
}

thread_lock::~thread_lock() {
    thread_record& thread = this_thread();
    if (thread.pins > (thread.is_worker ? 0 : 1)) --thread.pins;
}

}  // namespace gort
