// scheduling_class.hpp: the scheduler's side of a work class: its global queues, its share and its cap.
//
// A P serves one class at a time, and its queues hold only goroutines of that class. A program that makes no class has
// the default one alone, whose queues are then simply the global queues.
//
// Invariant: no more Ps serve a class than its cap allows. A class is reused but never freed.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "policy/cpu_share.hpp"
#include "policy/meters.hpp"
#include "queue/global_queue.hpp"
#include "runtime/goroutine.hpp"

namespace gort::detail {

struct scheduling_class {
    static constexpr int no_cap = 0;

    explicit scheduling_class(std::uint8_t number) noexcept : index(number) {}

    bool is_default() const noexcept { return index == 0; }
    bool is_capped() const noexcept { return cap.load(std::memory_order_relaxed) != no_cap; }
    bool is_at_cap() const noexcept { return is_capped() && serving.load() >= cap.load(std::memory_order_relaxed); }

    /// Counts one more P as serving it; false at the cap. The default class is not counted.
    bool try_enter() noexcept {
        if (is_default()) return true;
        const int most = cap.load(std::memory_order_relaxed);
        for (int count = serving.load(); most == no_cap || count < most;) {
            if (serving.compare_exchange_weak(count, count + 1)) return true;
        }
        return false;
    }
    void leave() noexcept {
        if (!is_default()) --serving;
    }

    /// What any P that serves it may take at once.
    bool has_ready_work() const noexcept { return woken.size() + spawned.size() != 0; }
    std::size_t queued() const noexcept { return woken.size() + spawned.size() + deferred.size(); }

    /// How many more Ps it could use at once, but for what waits in the queues of those that it has.
    std::size_t demand() const noexcept {
        return queued() + static_cast<std::size_t>(preempted_threads.load(std::memory_order_relaxed));
    }

    /// Whether others could keep it from its share. With a cap, it may be unable to use that anyway.
    bool competes(nanoseconds now) const noexcept {
        return !is_capped() && (demand() != 0 || share.has_lately_run(now));
    }

    void note_member_ending() noexcept {
        if (!member_has_ended.load(std::memory_order_relaxed)) member_has_ended.store(true, std::memory_order_relaxed);
    }

    global_queue<goroutine> woken;     ///< What overflowed, and what other classes or threads without a P woke.
    global_queue<goroutine> spawned;   ///< The same, of those that have not started.
    global_queue<goroutine> deferred;  ///< Long ones, held back while many threads are preempted.

    const std::uint8_t index;
    std::atomic<int> cap{no_cap};
    std::atomic<bool> member_has_ended{false};  ///< Since the latest search for an unused class began.
    std::atomic<int> serving{0};
    std::atomic<int> preempted_threads{0};  ///< Written under the dispatcher's lock.

    alignas(64) cpu_share share;
    /// Since when no P has served it though it has had work, as far as anyone has seen; 0 while one does.
    std::atomic<nanoseconds> waiting_since{0};
    std::atomic<bool> preempted_go_next{true};  ///< For the next P that comes to serve it.
    delay_counts delays;
};

class class_table {
public:
    static constexpr int limit = goroutine::holds_plain_lock;

    class_table() noexcept { classes_[0] = &default_; }

    /// False while there is only the default class.
    bool is_in_use() const noexcept { return count() > 1; }
    int count() const noexcept { return count_.load(std::memory_order_acquire); }

    scheduling_class& default_class() const noexcept { return *classes_[0]; }
    scheduling_class& at(int index) const noexcept { return *classes_[static_cast<std::size_t>(index)]; }
    scheduling_class& of(const goroutine& member) const noexcept { return at(member.class_index()); }

    template <class Predicate>
    bool any_of(Predicate holds) const {
        for (int index = 0; index < count(); ++index) {
            if (holds(at(index))) return true;
        }
        return false;
    }

    /// One thread at a time adds a class, whose index is `count()`.
    void add(scheduling_class& added) noexcept {
        classes_[added.index] = &added;
        count_.store(added.index + 1, std::memory_order_release);
    }

    alignas(64) cpu_share::clock clock;
    std::atomic<const scheduling_class*> latest_borrower{nullptr};  ///< Of CPU time beside the regular Ps.

private:
    alignas(64) std::atomic<int> count_{1};
    std::array<scheduling_class*, limit> classes_{};
    scheduling_class default_{0};
};

}  // namespace gort::detail
