// borrowed_cpu.hpp: who pauses, when urgent Ps and detached goroutines use CPU beside the regular Ps.
//
// policy/cpu_debt.hpp keeps the process within max_procs. Work classes bend that towards their weights in two ways: a P
// repays for longer while the borrower's class has had less than its own, and where the CPU is short the detached
// goroutines of the classes that have had most stand back. All of these pauses are timed sleeps that nobody has to end.
#pragma once

#include "runtime/processor.hpp"
#include "runtime/thread_record.hpp"

namespace gort::detail {

/// Books CPU time that a goroutine has used without a P. `its_class` is null if the goroutine has left its thread.
void borrow_cpu(nanoseconds used, scheduling_class* its_class) noexcept;

/// Repays with the time for which Ps have been idle since the last call.
void repay_with_idle_time(nanoseconds now) noexcept;
/// Whether busy Ps should pause to repay as well.
bool has_debt_to_repay() noexcept;
/// For the thread of `own`, in no section. It sleeps for as long as it has run since it last did, up to `longest`, and
/// then on while the borrower is owed. True if it has stopped short of that, because another class wants the P.
bool repay_with_pause(thread_record& thread, processor& own, nanoseconds longest) noexcept;

/// The classes' clock follows the one that `own` serves, but waits for a borrower that is owed.
void note_class_chosen(const processor& own) noexcept;

/// For a thread that runs a detached goroutine: whether the debt is at its limit, or its class has to stand back.
bool must_wait_for_cpu(const thread_record& thread) noexcept;
/// Sleeps, in no section, for as long as that holds or until the preempted threads are released. True if it has slept.
bool wait_for_cpu(const thread_record& thread) noexcept;

}  // namespace gort::detail
