#include "co/task_trace.hpp"

#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>

#include <gort/detail/task_frame.hpp>

#include "os/errno_keeper.hpp"

namespace gort::detail {

namespace {

/// Ends a walk that freed memory has led in a circle.
constexpr std::size_t longest_chain = 1 << 20;

/// The kernel makes the copy, since a frame that has been freed may have been unmapped too.
bool read_link(pid_t thread, const task_link* source, task_link& copy) noexcept {
    const iovec to{&copy, sizeof(copy)};
    const iovec from{const_cast<task_link*>(source), sizeof(copy)};
    return source != nullptr && process_vm_readv(thread, &to, 1, &from, 1, 0) == sizeof(copy);
}

void append(stack_trace& trace, std::uintptr_t address) noexcept {
    if (trace.size == trace.storage.size()) {
        std::shift_left(trace.storage.begin() + stack_trace::kept_at_each_end, trace.storage.end(), 1);
        --trace.size;
        ++trace.elided;
    }
    trace.storage[trace.size++] = address;
}

void append_chain(stack_trace& trace, const goroutine& record, std::size_t skipped) noexcept {
    task_link link{.caller = record.innermost_task.load(std::memory_order_relaxed)};
    if (link.caller == nullptr) return;
    const errno_keeper keeper;
    const pid_t thread = gettid();  // The main thread, whose id is the process's, may have ended.
    for (std::size_t depth = 0; depth < longest_chain && read_link(thread, link.caller, link); ++depth) {
        if (depth >= skipped && link.site != nullptr) append(trace, reinterpret_cast<std::uintptr_t>(link.site) - 1);
    }
}

}  // namespace

void trace_tasks(stack_trace& trace, const goroutine& record) noexcept {
    trace.size = 0;
    trace.elided = 0;
    append_chain(trace, record, 0);
}

void append_awaiting_tasks(stack_trace& trace, const goroutine& record) noexcept {
    append_chain(trace, record, 1);
}

}  // namespace gort::detail
