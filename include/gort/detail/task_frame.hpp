// task_frame.hpp: a goroutine's chain of coroutines, each awaiting the next, and the loop that runs the innermost.
//
// Invariant: a coroutine never resumes another. It names what it awaits and returns to the loop, so a chain of any
// length needs one frame of the stack.
//
// Rejected: symmetric transfer. It is a tail call only where the optimiser makes it one.
#pragma once

#include <coroutine>
#include <cstdint>
#include <exception>

#include <gort/detail/spawn.hpp>

namespace gort::detail {

struct goroutine;
class stepped_wait;

/// What a dump reads of a coroutine.
struct task_link {
    task_link* caller = nullptr;  ///< The `task_frame` that awaits this one, if any.
    const void* site = nullptr;   ///< A return address in its latest `co_await`.
};

/// The part of a task's promise that does not depend on its result.
struct task_frame : task_link {
    /// Sets `site` to its caller. That cannot be an await_suspend, which Clang wraps in a function of its own.
    void note_site() noexcept;

    /// Makes `inner` the next to run, once this one has suspended.
    void call(task_frame& inner) noexcept {
        callee = &inner;
        inner.caller = this;
    }

    std::coroutine_handle<> handle;
    // With neither of these two, a coroutine that has suspended simply goes on once its goroutine is woken.
    task_frame* callee = nullptr;
    stepped_wait* wait = nullptr;
    std::exception_ptr failure;
};

/// Destroys a coroutine that has never run. Its arguments may own others, to any depth.
void discard_unstarted(task_frame& frame) noexcept;

[[noreturn]] void throw_empty_task();

/// Runs the calling goroutine's chain, and keeps what a stack would have kept for it from one step to the next.
class task_runner {
public:
    /// Each returns once the outermost coroutine has ended, or the goroutine has to suspend.
    step_result start(task_frame& outermost);
    step_result resume();

private:
    step_result run(goroutine& self, task_frame* innermost);
    step_result suspend() noexcept;

    std::uint32_t floating_point_mode_ = 0;
    int errno_ = 0;
};

}  // namespace gort::detail
