// stack_pool.hpp: hands out guarded stacks, and gives their memory back once they go unused.
//
// A stack is warm (in a thread's cache or the pool, with its pages) or cold (free in its slab, without them). Slabs are
// unmapped when wholly cold, since only that frees their page tables.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "os/futex.hpp"
#include "os/intrusive_list.hpp"
#include "os/magazine_pool.hpp"
#include "stack/stack.hpp"
#include "stack/stack_guards.hpp"

namespace gort::detail {

/// The head of one mapping of stacks. The pool's lock guards it.
struct alignas(64) stack_slab {
    stack* stacks() noexcept { return reinterpret_cast<stack*>(this + 1); }

    list_links<stack_slab> with_room;
    list_links<stack_slab> with_stale_pages;
    std::uint32_t stack_count = 0;
    std::uint64_t cold = 0;   ///< A bit for each stack.
    std::uint64_t stale = 0;  ///< The cold stacks whose pages have not been dropped yet.
    std::size_t mapped_size = 0;
};

class stack_pool {
    using warm_pool = magazine_pool<stack, 16>;

public:
    /// Holds stacks of the default size only.
    using cache = warm_pool::cache;

    explicit stack_pool(stack_guards::settings guarding) noexcept : guards_(guarding) {}

    /// Null, with errno set, if there is no room for one.
    stack* acquire(cache& own, stack_class size_class) noexcept;

    /// A stack of the default size may still be running, so long as its thread does not use `own` again meanwhile.
    void release(cache& own, stack& unused) noexcept {
        if (unused.size_class == default_stack_class) [[likely]] {
            warm_[default_stack_class].give(own, &unused);
        } else {
            warm_[unused.size_class].give(&unused);
        }
    }

    void flush(cache& own) noexcept { warm_[default_stack_class].flush(own); }

    /// Picks out the stacks that nobody has wanted since the last call. One thread calls this and `trim_some`.
    void plan_trim() noexcept;
    /// Does about a millisecond of that work. False once there is none left.
    bool trim_some() noexcept;
    bool has_warm_stacks() noexcept;

    stack_guards& guards() noexcept { return guards_; }

    /// The address space of the stacks that are in use or warm, which bounds their memory.
    std::size_t bytes_in_use() const noexcept { return bytes_in_use_.load(std::memory_order_relaxed); }

private:
    stack* take_warm(cache& own) noexcept;
    stack* take_cold(stack_class size_class) noexcept;
    void make_cold(stack& unused) noexcept;
    bool drop_stale_pages() noexcept;

    std::array<warm_pool, stack_class_count> warm_;
    std::array<std::size_t, stack_class_count> to_trim_{};
    stack_guards guards_;
    std::atomic<std::size_t> bytes_in_use_{0};

    futex_lock lock_;  ///< Guards the slabs and these lists.
    std::array<intrusive_list<stack_slab, &stack_slab::with_room>, stack_class_count> with_room_;
    intrusive_list<stack_slab, &stack_slab::with_stale_pages> with_stale_pages_;
};

}  // namespace gort::detail
