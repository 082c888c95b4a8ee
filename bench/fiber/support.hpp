// support.hpp: Boost.Fiber at its fastest: pooled stacks without guards, round_robin on one thread, and spinning
// work_stealing on several.
#pragma once

#include <boost/fiber/all.hpp>

#include <atomic>
#include <cstdlib>
#include <latch>
#include <mutex>
#include <thread>

#include "harness/harness.hpp"

namespace bench {

namespace fibers = boost::fibers;

/// A stack allocator with a free list for each thread. Boost's pooled_fixedsize_stack is not safe under work stealing.
class pooled_stack {
public:
    // Never inlined, because a fiber that has changed thread must look up the thread-local list again.
    [[gnu::noinline]] static boost::context::stack_context allocate() {
        if (own().empty()) move_batch(shared(), own());
        if (own().empty()) return boost::context::fixedsize_stack(size).allocate();
        const auto stack = own().back();
        own().pop_back();
        return stack;
    }

    [[gnu::noinline]] static void deallocate(const boost::context::stack_context& stack) {
        own().push_back(stack);
        if (own().size() > 16 * batch) move_batch(own(), shared());
    }

private:
    using list = std::vector<boost::context::stack_context>;
    static constexpr std::size_t size = (16 << 10) + 320;  // the excess spreads stack tops over the cache's sets
    static constexpr std::size_t batch = 128;

    static list& own() {
        thread_local list stacks;
        return stacks;
    }

    static list& shared() {
        static list stacks;  // guarded by the mutex in move_batch
        return stacks;
    }

    static void move_batch(list& from, list& to) {
        static std::mutex mutex;
        const std::lock_guard lock(mutex);
        for (std::size_t moved = 0; moved < batch && !from.empty(); ++moved) {
            to.push_back(from.back());
            from.pop_back();
        }
    }
};

/// Starts fibers with the launch policy on the command line: `dispatch=1` runs the child first.
class starter {
public:
    template <class Function>
    fibers::fiber operator()(Function function) const {
        return fibers::fiber(policy_, std::allocator_arg, pooled_stack(), std::move(function));
    }

private:
    fibers::launch policy_ = parameter("dispatch") != 0 ? fibers::launch::dispatch : fibers::launch::post;
};

/// Calls `work(index)` in `count` fibers and returns the sum of the results.
template <class Work>
number sum_over_fibers(number count, const Work& work) {
    const starter start;
    std::atomic<number> total = 0;
    std::vector<fibers::fiber> all;
    all.reserve(count);
    for (number index = 0; index < count; ++index) all.push_back(start([&, index] { total += work(index); }));
    for (auto& fiber : all) fiber.join();
    return total;
}

/// The whole of `main`: runs the chosen case in a fiber that any of the threads may steal.
[[noreturn]] inline void run_in_fiber(int argc, char** argv, const cases& known) {
    const body chosen = choose(argc, argv, known);
    const auto threads = static_cast<std::uint32_t>(procs());
    std::latch ready(threads);
    const auto join_pool = [&] {
        if (threads > 1) fibers::use_scheduling_algorithm<fibers::algo::work_stealing>(threads);
        ready.arrive_and_wait();
    };
    for (std::uint32_t index = 1; index < threads; ++index) {
        std::thread([&] {
            join_pool();
            fibers::promise<void> never;
            never.get_future().wait();
        }).detach();
    }
    join_pool();
    fibers::fiber(chosen).join();
    std::_Exit(EXIT_SUCCESS);  // work_stealing has no way to leave its pool
}

}  // namespace bench
