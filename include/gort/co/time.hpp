// time.hpp: sleeping and yielding without a stack. For a timer or a ticker, await `recv` on its channel.
#pragma once

#include <chrono>
#include <coroutine>

#include <gort/co/task.hpp>
#include <gort/context.hpp>
#include <gort/time.hpp>

namespace gort {

namespace detail {

inline auto sleeping(const context* ctx, wait_limits limits) noexcept {
    return awaitable([ctx, time = limits.time, relative = limits.relative] {
        return operation_awaiter<sleep_operation, give_nothing>(ctx, {}, limits_of(ctx, {nullptr, time, relative}));
    });
}

struct yield_awaiter : std::suspend_always {
    static bool await_suspend(std::coroutine_handle<> /*caller*/) { return start(); }

    static bool start();
};

}  // namespace detail

namespace co {

template <class Rep, class Period>
auto sleep_for(std::chrono::duration<Rep, Period> length) noexcept {
    return detail::sleeping(nullptr, detail::limits_for(length));
}
template <class Rep, class Period>
auto sleep_for(const context& ctx, std::chrono::duration<Rep, Period> length) noexcept {
    return detail::sleeping(&ctx, detail::limits_for(length));
}

template <class Clock = time_point::clock, class Duration = time_point::duration>
auto sleep_until(std::chrono::time_point<Clock, Duration> deadline) noexcept {
    return detail::sleeping(nullptr, detail::limits_until(deadline));
}
template <class Clock = time_point::clock, class Duration = time_point::duration>
auto sleep_until(const context& ctx, std::chrono::time_point<Clock, Duration> deadline) noexcept {
    return detail::sleeping(&ctx, detail::limits_until(deadline));
}

inline auto yield() noexcept {
    return detail::awaitable([] { return detail::yield_awaiter{}; });
}

}  // namespace co
}  // namespace gort
