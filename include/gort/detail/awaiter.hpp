// awaiter.hpp: how a coroutine awaits the operations that a goroutine with a stack would run.
//
// A call of gort::co only returns an `awaitable`, a recipe that `co_await` turns into the awaiter.
// Rejected: returning the awaiter itself. An operation cannot move, and GCC 12 moves what `await_transform` passes on.
#pragma once

#include <coroutine>
#include <exception>
#include <type_traits>
#include <utility>

#include <gort/detail/channel_core.hpp>
#include <gort/detail/task_frame.hpp>
#include <gort/detail/wait.hpp>

namespace gort::detail {

class io_operation;

template <class Make>
class [[nodiscard("nothing happens without co_await")]] awaitable {
public:
    explicit awaitable(Make make) noexcept : make_(make) {}
    auto make_awaiter() const { return make_(); }

private:
    [[no_unique_address]] Make make_;
};

/// `limits`, and the cancellation of `ctx` unless that is null.
inline wait_limits limits_of(const context* ctx, wait_limits limits = {}) noexcept {
    return ctx != nullptr ? limited_by(*ctx, limits) : limits;
}

/// Takes a `wait_operation` through its steps. Those after the first are made while the coroutine is suspended.
class stepped_wait {
public:
    stepped_wait(const stepped_wait&) = delete;
    stepped_wait& operator=(const stepped_wait&) = delete;

    /// After a wake-up. True if the goroutine has to suspend again.
    bool resume() noexcept;

protected:
    /// A cancellation throws the error of `ctx`, unless that is null.
    explicit stepped_wait(const context* ctx, bool is_io = false) noexcept : ctx_(ctx), is_io_(is_io) {}
    ~stepped_wait() = default;

    /// True if the coroutine has to suspend, which it must then do at once.
    bool start(task_frame& frame, wait_operation& operation);

    /// How the operation ended. Throws what it threw.
    wait_outcome outcome() const {
        if (failure_) std::rethrow_exception(failure_);
        return ctx_ != nullptr ? unless_canceled(*ctx_, outcome_) : outcome_;
    }

private:
    bool must_suspend(wait_outcome outcome);

    wait_operation* operation_ = nullptr;
    const context* ctx_;
    std::exception_ptr failure_;
    wait_outcome outcome_ = wait_outcome::completed;
    bool is_io_;  ///< It is an `io_operation`, whose waits alternate with its system call.
};

/// Awaits an operation, which may be a reference, and gives `finish(operation, outcome)`.
template <class Operation, class Finish>
class operation_awaiter : public stepped_wait {
public:
    template <class... Arguments>
    operation_awaiter(const context* ctx, Finish finish, Arguments&&... arguments)
        : stepped_wait(ctx, std::is_convertible_v<std::remove_reference_t<Operation>*, io_operation*>),
          operation_(std::forward<Arguments>(arguments)...),
          finish_(finish) {}

    static bool await_ready() noexcept { return false; }
    template <class Promise>
    [[gnu::always_inline]] bool await_suspend(std::coroutine_handle<Promise> caller) {
        return start(caller.promise(), operation_);
    }
    decltype(auto) await_resume() { return finish_(operation_, outcome()); }

private:
    Operation operation_;
    [[no_unique_address]] Finish finish_;
};

struct give_nothing {
    void operator()(const wait_operation& /*operation*/, wait_outcome /*outcome*/) const noexcept {}
};

struct give_outcome {
    wait_outcome operator()(const wait_operation& /*operation*/, wait_outcome outcome) const noexcept {
        return outcome;
    }
};

/// Awaits an operation that the caller has made, and gives its outcome.
template <class Operation>
auto outcome_of(Operation& operation) noexcept {
    return awaitable([&operation] { return operation_awaiter<Operation&, give_outcome>(nullptr, {}, operation); });
}

/// A send or a receive with no limits. It is what `channel_transfer` is to a `channel_operation`, and a third the size.
class plain_transfer {
public:
    // NOLINTNEXTLINE(*.UninitializedObject): the rest of the node is filled in only by a wait that needs it.
    plain_transfer(channel_core* channel, direction way, void* value) noexcept : channel_(channel), way_(way) {
        node_.value = value;
        node_.outcome = wait_outcome::completed;
    }
    plain_transfer(const plain_transfer&) = delete;
    plain_transfer& operator=(const plain_transfer&) = delete;
    ~plain_transfer() = default;

    bool await_suspend(std::coroutine_handle<> /*caller*/) { return start(); }
    [[gnu::always_inline]] void await_resume() {
        if (node_.outcome != wait_outcome::completed || probed_since_ != 0) [[unlikely]]
            conclude();
    }

protected:
    channel_core* channel() const noexcept { return channel_; }

private:
    bool start();
    void conclude();

    wait_node node_;
    channel_core* channel_;
    direction way_;
    nanoseconds probed_since_ = 0;  ///< Not 0 if the block profile is timing the wait.
};

}  // namespace gort::detail
