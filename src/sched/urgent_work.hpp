// urgent_work.hpp: runs light work at once while every regular P is busy with heavy work.
//
// The watcher then takes an urgent P, one beyond max_procs, and the kernel gives its thread a core as it does any that
// wakes. So nobody is stopped or signalled. What timers and I/O have woken runs there, and what that starts or wakes
// lands in the same queues, which is all there is to inheriting urgency. Every switch goes by way of the worker, which
// sends whatever is known to be heavy to the regular Ps.
//
// Invariant: no goroutine keeps an urgent P for long, since the monitor takes it away; no batch does, since it has a
// budget; and the time is charged to its class and to the process's CPU debt.
//
// Rejected: taking a heavy goroutine's own P. That costs a membarrier for each wake-up, its thread runs on until a
// kernel tick anyway, and its queues hold the heavy work that the light has to pass.
#pragma once

#include "runtime/processor.hpp"
#include "runtime/section.hpp"

namespace gort::detail {

/// One worker's state while it holds an urgent P.
class urgent_work {
public:
    explicit urgent_work(runtime_section& section) noexcept : section_(section) {}

    /// On being granted the P.
    void begin(nanoseconds now) noexcept;

    /// The goroutine to run, or null if the P should be given up.
    goroutine* next() noexcept;

private:
    void begin_batch(nanoseconds now) noexcept;
    nanoseconds borrow_cpu_time() noexcept;
    void enforce_budget(nanoseconds now) noexcept;
    bool gather(nanoseconds now) noexcept;
    void take_stranded(processor& stalled, nanoseconds now) noexcept;
    bool admit(goroutine& candidate, nanoseconds now) noexcept;
    void send_to_regular_processors(goroutine& refused) noexcept;

    processor& own() const noexcept { return *section_.held_processor(); }

    runtime_section& section_;
    nanoseconds cpu_time_ = 0;    ///< The thread's, as far as it has been borrowed.
    nanoseconds budget_ = 0;      ///< The CPU time that is left to this batch,
    nanoseconds budget_end_ = 0;  ///< and the earliest moment at which that can be used up.
    bool has_run_any_ = false;
    bool has_sent_work_ = false;
};

}  // namespace gort::detail
