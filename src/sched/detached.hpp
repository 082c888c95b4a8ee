// detached.hpp: goroutines that run without a P, because they block their thread too often for the monitor to keep up.
//
// Taking a P from a blocked thread takes the monitor from 25 us to a millisecond. So a goroutine that it has caught,
// and others from its start site, give the P up before they run. The kernel then does the switching, as between plain
// threads. At each gort call and at its alarm, such a goroutine reads how often its thread has slept, and once it has
// stopped blocking it needs a P again.
//
// Invariant: CPU time that a goroutine uses without a P is charged to its class and to the process's CPU debt.
#pragma once

#include "runtime/section.hpp"

namespace gort::detail {

/// For a worker that is about to run `next`. If that is likely to block, it hands its P on first.
void detach_if_likely_to_block(runtime_section& section, goroutine& next) noexcept;

/// These are for the thread itself, in the middle of a goroutine: at the start of a section, or at its alarm.
/// This one learns from whatever has made the monitor take its P, and then says whether it runs on without one.
bool review_run_without_processor(thread_record& thread) noexcept;
/// Sleeps, in no section, for as long as `must_wait_for_cpu` says.
void pause_detached_run(thread_record& thread) noexcept;

/// `cpu_time` is the thread's.
void begin_run_without_processor(thread_record& thread, nanoseconds cpu_time) noexcept;
/// Does nothing unless one has begun.
void end_run_without_processor(thread_record& thread) noexcept;

}  // namespace gort::detail
