// thread.hpp: the two ways in which a goroutine can speak of the thread beneath it.
#pragma once

#include <functional>
#include <utility>

namespace gort {

namespace detail {

/// While one exists, the calling goroutine does without a P.
class blocking_scope {
public:
    blocking_scope() noexcept;
    ~blocking_scope();
    blocking_scope(const blocking_scope&) = delete;
    blocking_scope& operator=(const blocking_scope&) = delete;
};

}  // namespace detail

/// Calls `function(arguments...)` in place and returns its result, having first handed the goroutine's P to another
/// thread. It only saves the millisecond or two that the runtime takes to notice a blocked thread by itself.
/// The goroutine is still on the same thread afterwards, and `errno` is as the function left it.
template <class Function, class... Arguments>
decltype(auto) blocking(Function&& function, Arguments&&... arguments) {
    const detail::blocking_scope scope;
    return std::invoke(std::forward<Function>(function), std::forward<Arguments>(arguments)...);
}

/// Go's `LockOSThread` for a scope: the goroutine stays on its thread, and that thread runs no other. Locks nest.
/// A goroutine that ends while locked takes its thread with it. On a plain thread it changes nothing.
class [[nodiscard]] thread_lock {
public:
    thread_lock() noexcept;
    ~thread_lock();
    thread_lock(const thread_lock&) = delete;
    thread_lock& operator=(const thread_lock&) = delete;
};

}  // namespace gort
