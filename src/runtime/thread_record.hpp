// thread_record.hpp: what the runtime keeps for each thread (M) that has called it, its own workers and plain ones
// alike. Its parts are divided by who owns them.
//
// Invariant: a record is reused but never freed, so a late wake-up or a late look by the monitor is harmless.
#pragma once

#include <atomic>
#include <cstdint>

#include "identity/identity.hpp"
#include "os/fast_random.hpp"
#include "os/futex.hpp"
#include "os/intrusive_list.hpp"
#include "os/kernel_thread.hpp"
#include "policy/cpu_debt.hpp"
#include "policy/lock_turns.hpp"
#include "policy/spin_budget.hpp"
#include "policy/theft_ledger.hpp"
#include "runtime/goroutine.hpp"
#include "runtime/lease.hpp"
#include "runtime/pools.hpp"
#include "runtime/wait_notes.hpp"

namespace gort::detail {

class runtime_state;
struct scheduling_class;
struct stack_request;

enum class thread_role : std::uint8_t {
    unused,
    running,     ///< A goroutine, or a plain thread's own code.
    scheduling,  ///< A worker on its own stack.
    idle,        ///< A worker that sleeps or naps.
    waiting,     ///< Blocked in a gort call.
    stopped,     ///< Preempted, until it is handed a P.
};

/// See process/exit_freeze.hpp.
enum class freeze_state : std::uint8_t {
    exempt,  ///< Not a worker.
    thawed,
    urged,  ///< Has to freeze wherever the signal finds it.
    frozen,
};

/// What one side of a switch tells the other. The thread's alone: see goroutine/switching.hpp.
struct switch_state {
    std::atomic<saved_context>* save_to = nullptr;
    goroutine* handed = nullptr;
    stack* vacated = nullptr;
    std::atomic<saved_context> own_context{nullptr};
    [[no_unique_address]] sanitizer_notes own_notes;
};

/// The thread writes these. The two counts run on when its record is reused.
struct spawn_counts {
    std::uint64_t next_id = 0;
    std::uint64_t id_limit = 0;
    std::atomic<std::uint64_t> started{0};
    std::atomic<std::uint64_t> ended{0};
};

/// Why the monitor took a thread's P.
enum class retake_cause : std::uint8_t { none, blocked, overran };

/// The scheduler's notes on the goroutine that a worker runs. The thread's alone, but for what is atomic.
struct run_state {
    std::atomic<retake_cause> lost_processor{retake_cause::none};
    std::atomic<bool> owes_stop{false};  ///< Its alarm found it in a section and without a P.
    bool was_preempted = false;
    bool is_detached = false;     ///< See sched/detached.hpp.
    bool has_met_events = false;  ///< From the poller, since it last gave up an urgent P.
    run_history before_urgent_run;
    blocking_review blocking;
    /// While it runs without a P: its CPU clock, as far as that has been charged. Otherwise 0.
    std::atomic<nanoseconds> charged_cpu_time{0};
    nanoseconds repaid_at = 0;          ///< When it last paused for the CPU debt.
    std::size_t backlog_tolerated = 0;  ///< A backlog that waiting has failed to shrink.
};

/// Under the dispatcher's lock.
struct dispatch_state {
    scheduling_class* preempted_in = nullptr;
    int turns_lost =
        0;  ///< How often it has been overtaken among the preempted threads, less how often it has overtaken.
    std::atomic<bool> awaits_processor{false};  ///< While it is among the preempted threads.
};

/// For `discard_unstarted`, whose caller is locked to the thread.
struct discarded_frames {
    int depth = 0;
    task_frame* put_off = nullptr;
};

/// For the debug tools. See inspection.hpp.
struct inspection_state {
    std::atomic<stack_request*> stack_wanted{nullptr};
    std::atomic<const goroutine*> endless_waiter{nullptr};  ///< `current`, while it blocks the thread with no deadline.
    std::atomic<std::uint64_t> waits{0};                    ///< Runs on when the record is reused.
    bool is_main = false;
};

/// Only its own thread touches a field, unless that is atomic or says otherwise.
struct alignas(128) thread_record {
    thread_record() noexcept : lease(!has_heavy_fence()) {}

    /// Whether the present goroutine has to block this thread in place of parking.
    [[gnu::always_inline]] bool must_stay() const noexcept {
        return __builtin_expect((pins | thread_bound_locks) != 0, 0) ||
               (identities.loader.are_known() && __builtin_expect(identities.loader.is_any_held_by(kernel.id()), 0));
    }

    /// For a worker that the process's exit, or a fork, has cut off from the others. Its goroutine stays on it.
    void become_plain() noexcept {
        is_worker = false;
        ++pins;
        if (current == nullptr) current = &plain_identity;
    }

    // What every section touches.
    alignas(64) processor_lease lease;
    /// The lease's terms as of the last time that it was revalidated. They are true only within a section.
    processor* held = nullptr;
    sharing mode = sharing::shared;
    bool is_worker = false;  ///< Written under the runtime's thread_creation_lock.
    bool must_exit = false;  ///< A goroutine ended while locked to it.
    std::atomic<thread_role> role{thread_role::unused};
    goroutine* current = nullptr;  ///< Null while a worker is on its own stack.
    int pins = 0;                  ///< thread_locks. A plain thread has one for good.
    int thread_bound_locks = 0;    ///< Locks of libc's that know their thread.
    /// These two are of the thread's own identity. A switch saves them for a goroutine that has none.
    int* errno_location = nullptr;
    exception_state* exceptions = nullptr;

    switch_state switching;
    runtime_state* runtime = nullptr;
    spawn_counts spawning;
    memory_pools::caches caches;

    nanoseconds contended_for = 0;  ///< In all, waiting for runtime locks.
    lock_turns mutex_turns;
    buffer_use buffers;
    fast_random random;
    spin_budget spinning;
    run_state run;
    discarded_frames discarding;

    // What other threads touch.
    alignas(64) doorbell bell;
    kernel_thread kernel;
    std::atomic<freeze_state> freeze{freeze_state::exempt};
    dispatch_state dispatch;
    list_links<thread_record> among_idle;  ///< These two are under the dispatcher's lock as well.
    list_links<thread_record> among_preempted;
    inspection_state inspection;
    const void* interrupted = nullptr;  ///< The signal context, while in a handler of ours.

    std::uint32_t sections_tallied = 0;  ///< The monitor's.
    std::uint32_t number = 0;
    thread_record* next_in_registry = nullptr;  ///< Constant once registered.
    thread_record* next_unused = nullptr;       ///< Under the registry's lock.
    plain_goroutine plain_identity;             ///< `current` for a plain thread.
};

/// One of many streams. GODEBUG=randomsched gives the seed, or else the clock does.
fast_random seeded_for_scheduling(std::uint64_t stream) noexcept;

extern "C" {
/// Read it only through the functions below: a compiler may keep a thread-local's address across a switch.
extern __thread thread_record* gort_thread_record;
}

/// Null if the calling thread has not used gort. Signal handlers may call it.
#if defined(__x86_64__)
[[gnu::always_inline]] inline thread_record* this_thread_if_known() noexcept {
    thread_record* record = nullptr;
    asm volatile("movq gort_thread_record@gottpoff(%%rip), %0\n\tmovq %%fs:(%0), %0" : "=r"(record) : : "memory");
    return record;
}
#else
thread_record* this_thread_if_known() noexcept;
#endif

/// Gives a plain thread a record, until it ends.
thread_record& adopt_this_thread() noexcept;

/// The answer is stale after anything that can switch.
[[gnu::always_inline]] inline thread_record& this_thread() noexcept {
    thread_record* record = this_thread_if_known();
    return __builtin_expect(record != nullptr, 1) ? *record : adopt_this_thread();
}

/// Every record that there has been.
class thread_registry {
public:
    /// Gives the calling thread a record, and takes it away again.
    thread_record& attach(runtime_state& runtime) noexcept;
    void detach(thread_record& own) noexcept;

    /// Whether `holds(record)` for each, unused ones too. It takes no lock.
    template <class Predicate>
    bool all_of(Predicate holds) const {
        for (thread_record* record = first_.load(); record != nullptr; record = record->next_in_registry) {
            if (!holds(*record)) return false;
        }
        return true;
    }

    template <class Visit>
    void for_each(Visit visit) const {
        all_of([&](thread_record& record) {
            visit(record);
            return true;
        });
    }

private:
    friend struct debugger_notes;

    std::atomic<thread_record*> first_{nullptr};
    futex_lock lock_;
    thread_record* unused_ = nullptr;
    std::uint32_t count_ = 0;
};

}  // namespace gort::detail
