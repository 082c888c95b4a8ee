// virtual_time.hpp: Go's testing/synctest. Code that waits for hours is tested in microseconds, and exactly.
#pragma once

#include <functional>
#include <stdexcept>
#include <string>
#include <utility>

#include <gort/future.hpp>
#include <gort/time.hpp>

namespace gort {

namespace detail {

class test_bubble;

/// One call of `virtual_time`, as its caller sees it.
class bubble_run {
public:
    bubble_run();
    ~bubble_run();
    bubble_run(const bubble_run&) = delete;
    bubble_run& operator=(const bubble_run&) = delete;

    /// Makes the calling goroutine the bubble's first member.
    void enter() noexcept;
    /// Parks until no member can ever run again. Returns what is wrong, or nothing if they have all ended.
    std::string finish();

private:
    test_bubble& bubble_;
};

}  // namespace detail

namespace testing {

/// Goroutines under `virtual_time` are blocked for good.
class deadlock_error : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// Calls `function` in a new goroutine, in a bubble with a clock of its own. Goroutines started from there are in the
/// bubble too. `gort::now()` stands still while any of them can run, and jumps to the next timer once all are durably
/// blocked; docs/testing.md says which waits count. It stops for good when `function` returns.
///
/// Parks until all in the bubble have ended, and returns the function's result or rethrows its exception. Otherwise
/// throws `deadlock_error` if any are blocked for good; those never run again, nor are their stacks unwound.
/// Throws `std::logic_error` if called within a bubble. Using a bubble's channel or timer outside it is fatal.
template <class Function>
decltype(auto) virtual_time(const options& settings, Function&& function) {
    static_assert(std::is_invocable_v<Function>, "gort: virtual_time needs a function that takes no arguments");
    detail::bubble_run run;
    auto result = gort::async(settings, [&]() -> decltype(auto) {
        run.enter();
        return std::invoke(std::forward<Function>(function));
    });
    if (const std::string failure = run.finish(); !failure.empty()) {
        // An exception is the likelier cause of goroutines left behind, so it goes first.
        const detail::future_core& state = detail::future_access::state(result);
        if (!state.is_closed() || !state.error) throw deadlock_error(failure);
    }
    return result.get();
}

template <class Function>
decltype(auto) virtual_time(Function&& function) {
    return testing::virtual_time(options{}, std::forward<Function>(function));
}

/// Parks until every other goroutine in the caller's bubble is durably blocked or has ended. The clock does not move.
/// Throws `std::logic_error` outside a bubble, or while another of its goroutines is in this call.
void wait();

}  // namespace testing
}  // namespace gort
