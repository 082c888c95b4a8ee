// magazine_pool.hpp: a free list with a private cache for each thread, and batches between the caches and the pool.
//
// A cache holds one partly filled magazine and at most one full one, so taking and giving are a few plain loads and
// stores, and a batch moves without being walked.
//
// Invariant: the item that was given last stays in the giver's cache until it gives or takes again.
#pragma once

#include <algorithm>
#include <cstddef>
#include <mutex>
#include <utility>

#include "os/futex.hpp"

namespace gort::detail {

/// `Item` has the pointers `next` and `next_magazine`, which belong to the pool while the item does.
template <class Item, std::size_t MagazineSize>
class magazine_pool {
public:
    class cache {
    public:
        /// Null if the pool has to be asked.
        Item* try_take() noexcept {
            Item* item = top_;
            if (item != nullptr) {
                top_ = item->next;
                --count_;
            }
            return item;
        }
        const Item* peek() const noexcept { return top_; }
        bool is_empty() const noexcept { return top_ == nullptr && full_ == nullptr; }
        /// Whether giving would take the pool's lock.
        bool is_full() const noexcept { return count_ == MagazineSize && full_ != nullptr; }

    private:
        friend class magazine_pool;

        void push(Item* item) noexcept {
            item->next = top_;
            top_ = item;
            ++count_;
        }
        void load(Item* magazine) noexcept {
            top_ = magazine;
            count_ = MagazineSize;
        }
        Item* unload() noexcept {
            count_ = 0;
            return std::exchange(top_, nullptr);
        }

        Item* top_ = nullptr;
        std::size_t count_ = 0;
        Item* full_ = nullptr;
    };

    /// Null if the pool is empty too.
    Item* take(cache& own) noexcept {
        if (own.top_ == nullptr) [[unlikely]]
            refill(own);
        return own.try_take();
    }

    void give(cache& own, Item* item) noexcept {
        if (own.count_ == MagazineSize) [[unlikely]]
            make_room(own);
        own.push(item);
    }

    /// The same without a cache, under the pool's lock.
    Item* take() noexcept {
        const std::lock_guard guard(lock_);
        if (loose_.top_ == nullptr && magazines_ != nullptr) loose_.load(pop_magazine());
        if (loose_.top_ != nullptr) note_taken(1);
        return loose_.try_take();
    }

    void give(Item* item) noexcept {
        const std::lock_guard guard(lock_);
        if (loose_.count_ == MagazineSize) push_magazine(loose_.unload());
        loose_.push(item);
        ++size_;
    }

    void flush(cache& own) noexcept {
        while (!own.is_empty()) give(take(own));
    }

    /// How many items have lain in the pool, unwanted, ever since the last call.
    std::size_t count_unused() noexcept {
        const std::lock_guard guard(lock_);
        return std::exchange(fewest_, size_);
    }

    bool is_empty() noexcept {
        const std::lock_guard guard(lock_);
        return size_ == 0;
    }

private:
    [[gnu::noinline]] void refill(cache& own) noexcept {
        if (own.full_ != nullptr) return own.load(std::exchange(own.full_, nullptr));
        const std::lock_guard guard(lock_);
        if (magazines_ != nullptr) {
            own.load(pop_magazine());
        } else {
            std::swap(own, loose_);
        }
        note_taken(own.count_);
    }

    [[gnu::noinline]] void make_room(cache& own) noexcept {
        Item* surplus = std::exchange(own.full_, own.unload());
        if (surplus == nullptr) return;
        const std::lock_guard guard(lock_);
        push_magazine(surplus);
        size_ += MagazineSize;
    }

    void push_magazine(Item* magazine) noexcept { magazine->next_magazine = std::exchange(magazines_, magazine); }
    Item* pop_magazine() noexcept { return std::exchange(magazines_, magazines_->next_magazine); }

    void note_taken(std::size_t count) noexcept {
        size_ -= count;
        fewest_ = std::min(fewest_, size_);
    }

    futex_lock lock_;  ///< Guards the rest.
    Item* magazines_ = nullptr;
    cache loose_;
    std::size_t size_ = 0;
    std::size_t fewest_ = 0;
};

}  // namespace gort::detail
