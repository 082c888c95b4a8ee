// probe.hpp: all that the scheduler knows of the debug tools. While none is active it costs a predictable branch.
//
// While a probe is active, every switch goes by way of the thread's own stack, where most of these are called.
// Invariant: a probe neither allocates nor parks.
#pragma once

#include <atomic>
#include <cstdint>

#include "sched/goroutine.hpp"

namespace gort::detail {

struct processor;

class probe {
public:
    virtual void spawned(section& inside, goroutine& child) noexcept = 0;
    /// On the waiter's own stack, on either side of its wait.
    virtual void parking(section& inside, goroutine& waiter, activity reason) noexcept = 0;
    virtual void unparked(section& inside, goroutine& waiter, activity reason) noexcept = 0;
    virtual void readied(section& inside, goroutine& woken) noexcept = 0;
    virtual void running(section& inside, goroutine& resumed) noexcept = 0;
    /// The thread is back on its own stack. What ran last may have been resumed elsewhere, or ended.
    virtual void stopped(section& inside) noexcept = 0;
    virtual void stole(section& inside, const processor& victim, std::uint32_t count) noexcept = 0;
    /// From any thread or signal handler, in no section, under the roster's lock.
    virtual void handed_off(const processor& taken, thread_record& blocked) noexcept = 0;
    virtual void preempted(const processor& taken, thread_record& stopped) noexcept = 0;
    virtual void resumed(const processor& granted, thread_record& stopped) noexcept = 0;

protected:
    ~probe() = default;
};

/// A probe is never destroyed, since threads may still be in it after it has been taken out.
inline std::atomic<probe*> installed_probe{nullptr};

inline probe* active_probe() noexcept {
    return installed_probe.load(std::memory_order_acquire);
}

}  // namespace gort::detail
