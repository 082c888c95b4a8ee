// spawn_queue.hpp: the goroutines that were started on a P and have not run yet.
//
// The owner runs the latest batch first, in the order in which it was started, and thieves take from the oldest. So
// fork-join runs depth-first with few stacks alive, thieves get the largest pieces, and a plain loop of `go` still
// runs in order. fairness.hpp keeps the old ones from starving.
//
// Rejected: a lock-free deque. Its owner would pay a fence for each pop, and a thief could not take half.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

#include "atomic/runtime_lock.hpp"

namespace gort::detail {

template <class Item, std::uint32_t Capacity>
class spawn_queue {
public:
    /// The owner's. False if full. When shared, it is also a full fence, as far as `may_have_items` is concerned.
    [[nodiscard, gnu::always_inline]] bool push(Item* item, sharing mode) noexcept {
        const runtime_lock guard(lock_, mode);
        const std::uint32_t count = size();
        if (count == Capacity) return false;
        slot(count) = item;
        size_.store(count + 1, std::memory_order_relaxed);
        ++batch_;
        return true;
    }

    /// The owner's. It ends the batch.
    [[gnu::always_inline]] Item* pop(sharing mode) noexcept {
        return pop_if(mode, [](const Item& /*next*/) { return true; });
    }

    template <class Predicate>
    [[gnu::always_inline]] Item* pop_if(sharing mode, Predicate is_wanted) noexcept {
        if (size() == 0) return nullptr;
        const runtime_lock guard(lock_, mode);
        const std::uint32_t count = size();
        if (count == 0) return nullptr;
        if (batch_ != 0) end_batch(count);
        if (!is_wanted(*slot(count - 1))) return nullptr;
        size_.store(count - 1, std::memory_order_relaxed);
        return slot(count - 1);
    }

    /// The owner's. What is pushed from now on goes before all that is there.
    void close_batch(sharing mode) noexcept {
        if (batch_ == 0) return;
        const runtime_lock guard(lock_, mode);
        end_batch(size());
    }

    /// Anyone's. Removes up to `limit` from the old end, and calls `receive(item)` for each, oldest first.
    template <class Receive>
    std::uint32_t take_oldest(std::uint32_t limit, sharing mode, Receive receive) noexcept {
        const runtime_lock guard(lock_, mode);
        const std::uint32_t count = std::min(limit, size());
        for (std::uint32_t index = 0; index < count; ++index) receive(slot(index));
        oldest_ += count;
        size_.store(size() - count, std::memory_order_relaxed);
        return count;
    }

    std::uint32_t size() const noexcept { return size_.load(std::memory_order_relaxed); }

    /// The owner's: a number that changes whenever a new batch has gone ahead of older items.
    std::uint32_t overtakings() const noexcept { return overtakings_; }

    /// For the last look before sleeping. It counts a push that is still under way.
    bool may_have_items() const noexcept { return lock_.bits.load(std::memory_order_seq_cst) != 0 || size() != 0; }

    /// For a searcher that `may_have_items` has woken. It would otherwise look again and again, and could keep the core
    /// from the very thread that is pushing.
    void await_push() const noexcept { read_unlocked(lock_); }

private:
    Item*& slot(std::uint32_t index) noexcept { return slots_[(oldest_ + index) % Capacity]; }

    void end_batch(std::uint32_t count) noexcept {
        const std::uint32_t length = std::min(std::exchange(batch_, 0), count);  // Thieves may have taken some.
        overtakings_ += length < count ? 1 : 0;
        if (length > 1) reverse_latest(length, count);
    }

    [[gnu::noinline]] void reverse_latest(std::uint32_t length, std::uint32_t count) noexcept {
        for (std::uint32_t low = count - length, high = count - 1; low < high; ++low, --high) {
            std::swap(slot(low), slot(high));
        }
    }

    lock_word lock_;  ///< Guards writes to size_, and oldest_ and the slots.
    std::atomic<std::uint32_t> size_{0};
    std::uint32_t oldest_ = 0;
    std::uint32_t batch_ = 0;  ///< How many were pushed since the last pop.
    std::uint32_t overtakings_ = 0;
    std::array<Item*, Capacity> slots_;
};

}  // namespace gort::detail
