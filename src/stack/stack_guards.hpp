// stack_guards.hpp: puts a guard below every stack that runs, however many there are.
//
// Since Linux 6.13 a guard region costs no mapping. Before that each mprotect guard costs two, of the 65,530 that a
// process gets. So only the first stacks have those for good, and later ones have a write trap. Where that is refused
// too, a parked goroutine still cannot overflow: the rest of a budget of mprotect guards moves from parked stacks,
// picked at random, to those that are about to run.
//
// Invariant: a stack with a movable guard runs only between `activate` and `deactivate`, and keeps its guard meanwhile.
//
// Rejected: making every mprotect guard movable. Each switch would pay for an atomic handshake.
// Rejected: a write trap from the first stack on. Most programs would hold its descriptor for nothing.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "os/fast_random.hpp"
#include "os/futex.hpp"
#include "os/write_trap.hpp"
#include "stack/stack.hpp"

namespace gort::detail {

class stack_guards {
public:
    struct settings {
        /// Guard regions if they are allowed and really fault, and mprotect guards for half of vm.max_map_count.
        static settings for_this_process();

        bool use_regions;
        bool use_write_trap;
        std::size_t protection_budget;  ///< In guards.
    };

    explicit stack_guards(settings chosen) noexcept;
    ~stack_guards();
    stack_guards(const stack_guards&) = delete;
    stack_guards& operator=(const stack_guards&) = delete;

    /// Before a new slab is touched, so that its mapping can still merge with its neighbours.
    void prepare(std::span<std::byte> slab) noexcept;
    /// Before a stack's first use.
    void install(stack& fresh) noexcept;
    /// Before a stack is unmapped.
    void forget(stack& unused) noexcept;

    /// For movable guards only. False, with errno set, if the kernel refuses and no other guard can make way.
    [[nodiscard]] bool activate(stack& about_to_run) noexcept;
    static void deactivate(stack& stopped) noexcept {
        // Release pairs with the claim in evict_one: the stack's last instructions come before the guard goes.
        stopped.guard_state.store(movable_guard::idle, std::memory_order_release);
    }

private:
    bool has_permanent_guards_left() const noexcept { return permanent_count_ < settings_.protection_budget / 2; }
    bool evict_one() noexcept;
    void unlist(stack& listed) noexcept;

    const settings settings_;
    futex_lock lock_;  ///< Guards the rest, and orders the mprotect calls on any one guard.
    std::size_t permanent_count_ = 0;
    write_trap trap_;
    stack** movable_ = nullptr;  ///< The stacks that have a movable guard just now.
    std::size_t movable_count_ = 0;
    std::size_t movable_capacity_ = 0;
    fast_random random_{1};
};

}  // namespace gort::detail
