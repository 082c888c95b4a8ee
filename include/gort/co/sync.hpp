// sync.hpp: awaiting futures, locks and groups. Each object's own header says what the call does.
#pragma once

#include <concepts>
#include <mutex>
#include <shared_mutex>
#include <type_traits>
#include <utility>

#include <gort/co/chan.hpp>
#include <gort/co/task.hpp>
#include <gort/condition_variable.hpp>
#include <gort/context.hpp>
#include <gort/future.hpp>
#include <gort/group.hpp>
#include <gort/latch.hpp>
#include <gort/mutex.hpp>
#include <gort/semaphore.hpp>
#include <gort/shared_mutex.hpp>
#include <gort/wait_group.hpp>

namespace gort {

namespace detail {

/// Waits for `Operation(object, limits)`. With no context to look at, it first calls the member `Try`, which is faster.
template <class Operation, auto Try, class Object>
auto taking(const context* ctx, Object& object) noexcept {
    class awaiter : public operation_awaiter<Operation, give_nothing> {
    public:
        awaiter(const context* limit, Object& wanted) noexcept
            : operation_awaiter<Operation, give_nothing>(limit, {}, wanted, limits_of(limit)),
              is_taken_(limit == nullptr && (wanted.*Try)()) {}
        bool await_ready() const noexcept { return is_taken_; }

    private:
        bool is_taken_;
    };
    return awaitable([ctx, &object] { return awaiter(ctx, object); });
}

template <class Finish>
auto joining(const context* ctx, wait_group_core& counts, std::uint64_t mask, Finish finish) noexcept {
    return awaitable([ctx, &counts, mask, finish] {
        return operation_awaiter<wait_group_core::operation, Finish>(ctx, finish, counts, mask, limits_of(ctx));
    });
}

inline auto joining(const context* ctx, const wait_group& members) noexcept {
    return joining(ctx, wait_group_access::core(members), wait_group_core::everything, give_nothing{});
}

inline auto joining(const context* ctx, group& members) noexcept {
    group_core& core = group_access::core(members);
    return joining(ctx, core.members, wait_group_core::goroutines,
                   [&core](const wait_operation& /*operation*/, wait_outcome /*outcome*/) { core.conclude(); });
}

/// Waits for a future, and gives its result unless `Future` is const.
template <class Future, class... Context>
class future_awaiter : public receive_awaiter<void, Context...> {
public:
    explicit future_awaiter(Future& awaited_future, const Context&... ctx)
        : receive_awaiter<void, Context...>(&future_access::state(awaited_future), ctx...), future_(awaited_future) {}

    bool await_ready() const { return sizeof...(Context) == 0 && future_access::state(future_).is_closed(); }
    decltype(auto) await_resume() {
        receive_awaiter<void, Context...>::await_resume();
        if constexpr (!std::is_const_v<Future>) return future_.get();
    }

private:
    Future& future_;
};

template <class Future, class... Context>
auto resolving(Future& awaited_future, const Context&... ctx) noexcept {
    return awaitable([&awaited_future, &ctx...] { return future_awaiter<Future, Context...>(awaited_future, ctx...); });
}

template <class Future>
concept mutable_future = requires(std::remove_reference_t<Future>& candidate) {
    future_access::state(candidate);
    candidate.get();
};

}  // namespace detail

namespace co {

template <detail::mutable_future Future>
auto get(Future&& result) noexcept {
    return detail::resolving(result);
}
template <detail::mutable_future Future>
auto get(const context& ctx, Future&& result) noexcept {
    return detail::resolving(result, ctx);
}

template <class Result>
auto wait(const future<Result>& result) noexcept {
    return detail::resolving(result);
}
template <class Result>
auto wait(const context& ctx, const future<Result>& result) noexcept {
    return detail::resolving(result, ctx);
}

/// These give nothing. To unlock at the end of a scope, follow with `std::lock_guard held(wanted, std::adopt_lock)`.
inline auto lock(mutex& wanted) noexcept {
    return detail::taking<detail::lock_operation, &mutex::try_lock>(nullptr, wanted);
}
inline auto lock(const context& ctx, mutex& wanted) noexcept {
    return detail::taking<detail::lock_operation, &mutex::try_lock>(&ctx, wanted);
}
inline auto lock(shared_mutex& wanted) noexcept {
    return detail::taking<detail::lock_exclusive_operation, &shared_mutex::try_lock>(nullptr, wanted);
}
inline auto lock(const context& ctx, shared_mutex& wanted) noexcept {
    return detail::taking<detail::lock_exclusive_operation, &shared_mutex::try_lock>(&ctx, wanted);
}
inline auto lock_shared(shared_mutex& wanted) noexcept {
    return detail::taking<detail::lock_shared_operation, &shared_mutex::try_lock_shared>(nullptr, wanted);
}
inline auto lock_shared(const context& ctx, shared_mutex& wanted) noexcept {
    return detail::taking<detail::lock_shared_operation, &shared_mutex::try_lock_shared>(&ctx, wanted);
}

inline auto acquire(semaphore& permits) noexcept {
    return detail::taking<detail::acquire_operation, &semaphore::try_acquire>(nullptr, permits);
}
inline auto acquire(const context& ctx, semaphore& permits) noexcept {
    return detail::taking<detail::acquire_operation, &semaphore::try_acquire>(&ctx, permits);
}

inline auto wait(const latch& count) noexcept {
    return detail::taking<detail::latch_operation, &latch::try_wait>(nullptr, count);
}
inline auto wait(const context& ctx, const latch& count) noexcept {
    return detail::taking<detail::latch_operation, &latch::try_wait>(&ctx, count);
}

inline auto wait(const wait_group& members) noexcept {
    return detail::joining(nullptr, members);
}
inline auto wait(const context& ctx, const wait_group& members) noexcept {
    return detail::joining(&ctx, members);
}

inline auto wait(group& members) noexcept {
    return detail::joining(nullptr, members);
}
inline auto wait(const context& ctx, group& members) noexcept {
    return detail::joining(&ctx, members);
}

}  // namespace co

namespace detail {

template <class Lock>
concept exclusive_gort_lock = std::same_as<Lock, mutex> || std::same_as<Lock, shared_mutex>;

template <class Lock>
concept holds_gort_lock =
    std::same_as<Lock, std::unique_lock<mutex>> || std::same_as<Lock, std::unique_lock<shared_mutex>>;

template <class Lock>
co::task<void> await_notification(const context* ctx, condition_variable& condition, Lock& lock) {
    condition_operation operation(condition, limits_of(ctx));
    lock.unlock();
    const wait_outcome outcome = operation.finish(co_await outcome_of(operation));
    // After a notify_all, most of the waiters go on to wait for the lock.
    if constexpr (exclusive_gort_lock<Lock>) {
        co_await co::lock(lock);
    } else if constexpr (holds_gort_lock<Lock>) {
        co_await co::lock(*lock.mutex());
        lock = Lock(*lock.release(), std::adopt_lock);
    } else if constexpr (std::same_as<Lock, std::shared_lock<shared_mutex>>) {
        co_await co::lock_shared(*lock.mutex());
        lock = Lock(*lock.release(), std::adopt_lock);
    } else {
        [&]() noexcept { lock.lock(); }();  // As in the standard, failing to get it back ends the program.
    }
    if (ctx != nullptr) unless_canceled(*ctx, outcome);
}

template <class Lock, class Predicate>
co::task<void> await_condition(const context* ctx, condition_variable& condition, Lock& lock, Predicate is_ready) {
    if (ctx != nullptr) ctx->throw_if_done();
    while (!is_ready()) co_await await_notification(ctx, condition, lock);
}

}  // namespace detail

namespace co {

/// `lock` may be any lock. One that is not gort's is taken back by an ordinary call.
template <class Lock>
task<void> wait(condition_variable& condition, Lock& lock) {
    return detail::await_notification(nullptr, condition, lock);
}
template <class Lock>
task<void> wait(const context& ctx, condition_variable& condition, Lock& lock) {
    return detail::await_notification(&ctx, condition, lock);
}
template <class Lock, std::invocable Predicate>
task<void> wait(condition_variable& condition, Lock& lock, Predicate is_ready) {
    return detail::await_condition(nullptr, condition, lock, std::move(is_ready));
}
template <class Lock, std::invocable Predicate>
task<void> wait(const context& ctx, condition_variable& condition, Lock& lock, Predicate is_ready) {
    return detail::await_condition(&ctx, condition, lock, std::move(is_ready));
}

}  // namespace co
}  // namespace gort
