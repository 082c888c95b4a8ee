// kernel_thread.hpp: what one thread can learn of another from the kernel, and the alarm that it can set on it.
//
// Invariant: the members that other threads call are harmless once the thread has ended; they never allocate.
#pragma once

#include <sched.h>
#include <sys/types.h>

#include <atomic>
#include <csignal>
#include <optional>

#include "os/clock.hpp"

namespace gort::detail {

class kernel_thread {
public:
    /// The signal that the alarm raises.
    static constexpr int alarm_signal = SIGURG;

    /// What alarms count. Only tests change it, before any is created.
    static inline clockid_t alarm_clock = CLOCK_THREAD_CPUTIME_ID;

    /// The thread itself calls these, at its start and its end.
    void attach() noexcept;
    /// False, with errno set, if the kernel refused.
    bool create_alarm() noexcept;
    void delete_alarm() noexcept;
    void detach() noexcept;

    /// 0 while detached.
    pid_t id() const noexcept { return id_.load(std::memory_order_relaxed); }

    nanoseconds cpu_time() const noexcept;

    /// The thread itself calls it before it sleeps. While every core is busy, that is where the kernel will wake it.
    void note_core() noexcept { core_.store(sched_getcpu(), std::memory_order_relaxed); }
    int last_core() const noexcept { return core_.load(std::memory_order_relaxed); }

    /// Whether it waits in the kernel, as opposed to running or being descheduled. Takes about 15 us.
    /// Empty where /proc cannot say, as when descriptors have run out.
    std::optional<bool> is_asleep() const noexcept;

    /// A thread with a short slice gets a core from one with a longer as soon as it wakes, since Linux 6.12. It gets no
    /// larger share. A thread of any other scheduling policy than the default is left as it is.
    void set_short_slice(bool is_short) noexcept;

    /// Raises the signal at the first kernel tick by which the thread has used `cpu_time` more. The kernel sends it on
    /// the way back to user code, so unlike tgkill it fails no sleep with EINTR. An alarm that is set stays as it is.
    void set_alarm(nanoseconds cpu_time) noexcept;

    /// For the handler: whether the signal is this thread's alarm, which may then be set again.
    bool acknowledge_alarm(const siginfo_t& information) noexcept;

private:
    friend struct debugger_notes;

    static constexpr int no_timer = -1;

    std::atomic<pid_t> id_{0};
    std::atomic<clockid_t> clock_{CLOCK_MONOTONIC};
    std::atomic<int> timer_{no_timer};
    std::atomic<int> core_{-1};
    std::atomic<bool> alarm_is_set_{false};
    std::atomic<bool> has_short_slice_{false};
};

struct thread_usage {
    nanoseconds cpu_time;
    long blocks;  ///< How often it has slept in the kernel.
};

/// The calling thread's. Takes about 0.2 us. The CPU time is as of its latest sleep or kernel tick.
thread_usage usage_of_this_thread() noexcept;

/// Whether the calling thread has started a process that has not been reaped. One that has set PR_SET_PDEATHSIG is
/// signalled when that thread ends, and not only when the whole process does.
bool this_thread_has_children() noexcept;

}  // namespace gort::detail
