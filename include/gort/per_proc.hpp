// per_proc.hpp: one value for each P, so that goroutines on different cores do not contend for one.
//
// Each value has a mutex of its own, which is nearly always free and in its P's cache. Rejected: relying on the P
// alone. A goroutine can lose its P at any instruction, and plain threads have none.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <functional>
#include <memory>
#include <utility>

#include <gort/goroutine.hpp>
#include <gort/mutex.hpp>

namespace gort {

namespace detail {

/// The number of the caller's P, as it was a moment ago. Plain threads are spread over the same numbers.
std::size_t proc_hint() noexcept;

/// Owns a `T{}` that is made on first use.
template <class T>
class made_on_demand {
public:
    constexpr made_on_demand() noexcept = default;
    made_on_demand(const made_on_demand&) = delete;
    made_on_demand& operator=(const made_on_demand&) = delete;
    ~made_on_demand() { delete peek(); }

    // Acquire pairs with the release in get_or_make().
    T* peek() const noexcept { return made_.load(std::memory_order_acquire); }

    /// Callers that race may each make one; all but the first are destroyed unused.
    T& get_or_make() {
        T* existing = peek();
        if (existing != nullptr) [[likely]]
            return *existing;
        auto fresh = std::make_unique<T>();
        if (!made_.compare_exchange_strong(existing, fresh.get(), std::memory_order_acq_rel)) return *existing;
        return *fresh.release();
    }

private:
    std::atomic<T*> made_{nullptr};
};

}  // namespace detail

/// One `T{}` for each P, made on first use. Lowering `max_procs()` keeps the surplus values, for `for_each` to visit.
///
/// The function that is passed in has sole access to its value, as under a mutex. It may park or throw, but others
/// who want that value wait meanwhile, so it must not use the same `per_proc` again.
template <class T>
class per_proc {
public:
    constexpr per_proc() noexcept = default;

    /// Returns `function(value)` for the caller's P. Parks only if that value is in use.
    template <class Function>
    decltype(auto) with(Function&& function) {
        return slot_at(detail::proc_hint()).visit(std::forward<Function>(function));
    }

    /// Calls `function(value)` for each value in turn, so the whole is not a snapshot of one moment.
    template <class Function>
    void for_each(Function&& function) {
        for (auto index = static_cast<std::size_t>(max_procs()); index-- > 0;) slot_at(index);
        for (const auto& each_row : rows_) {
            const row* slots = each_row.peek();
            if (slots == nullptr) continue;
            for (const auto& each_slot : *slots) {
                if (slot* made = each_slot.peek()) made->visit(function);
            }
        }
    }

private:
    struct alignas(128) alignas(T) slot {  // Cores fetch cache lines in pairs.
        template <class Function>
        decltype(auto) visit(Function&& function) {
            const std::lock_guard guard(lock);
            return std::invoke(std::forward<Function>(function), value);
        }

        mutex lock;
        T value{};
    };

    static constexpr std::size_t width = 32;  // Its square is the most Ps that there can be.
    using row = std::array<detail::made_on_demand<slot>, width>;

    slot& slot_at(std::size_t index) { return rows_[index / width].get_or_make()[index % width].get_or_make(); }

    std::array<detail::made_on_demand<row>, width> rows_;
};

}  // namespace gort
