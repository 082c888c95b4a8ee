// once.hpp: doing something exactly once.
#pragma once

#include <functional>
#include <utility>

#include <gort/detail/queued_wait.hpp>

namespace gort {

/// As `std::once_flag`.
class once_flag {
public:
    constexpr once_flag() noexcept = default;
    once_flag(const once_flag&) = delete;
    once_flag& operator=(const once_flag&) = delete;

private:
    template <class Function, class... Arguments>
    friend void call_once(once_flag& flag, Function&& function, Arguments&&... arguments);
    template <class Function, class... Arguments>
    friend void call_once(const context& ctx, once_flag& flag, Function&& function, Arguments&&... arguments);

    /// `completed` makes it the caller's turn, and `closed` says that a call has succeeded.
    detail::wait_outcome await_turn(detail::wait_limits limits);
    void end_turn(bool has_succeeded) noexcept;

    template <class... Call>
    void call_if_turn(detail::wait_outcome outcome, Call&&... call) {
        if (outcome != detail::wait_outcome::completed) return;
        struct turn {
            ~turn() { flag.end_turn(has_succeeded); }
            once_flag& flag;
            bool has_succeeded;
        } own{*this, false};
        std::invoke(std::forward<Call>(call)...);
        own.has_succeeded = true;
    }

    detail::wait_queue queue_;  ///< Closed once a call has succeeded.
};

/// Calls `function(arguments...)` unless a call with `flag` has returned already. Parks while another is under way.
/// As in the standard, and unlike Go, a call that throws does not count: the next caller has its turn.
template <class Function, class... Arguments>
void call_once(once_flag& flag, Function&& function, Arguments&&... arguments) {
    if (flag.queue_.is_closed()) [[likely]]
        return;
    flag.call_if_turn(flag.await_turn({}), std::forward<Function>(function), std::forward<Arguments>(arguments)...);
}

/// The same, but throws `std::system_error(ctx.err())` if `ctx` is done before its turn comes.
template <class Function, class... Arguments>
void call_once(const context& ctx, once_flag& flag, Function&& function, Arguments&&... arguments) {
    flag.call_if_turn(detail::unless_canceled(ctx, flag.await_turn(detail::limited_by(ctx))),
                      std::forward<Function>(function), std::forward<Arguments>(arguments)...);
}

}  // namespace gort
