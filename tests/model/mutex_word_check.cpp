// mutex_word_check.cpp: a mutex's fast paths exclude and strand nobody, beside waiters that retry, starve and give up.
//
// The fast paths are the shipped ones. The steps under the queue's lock need a scheduler, so they are spelt out here.
#include <array>

#include "sync/ownership.hpp"

namespace gort::detail::mutex_word_check {

constexpr sharing shared = sharing::shared;

class three_lockers : public model::scenario {
    struct locker : wait_node {
        doorbell bell;
        atomic<bool> is_woken;
    };

    void thread(int index) override {
        for (int round = 0; index < 3 && round < 2; ++round) {
            if (!ownership::take_if_free(queue_.lock, shared) && !lock_slowly(lockers_[index])) continue;
            guarded_.increment();
            if (!ownership::release_if_nobody_is_due(queue_.lock, shared)) unlock_slowly();
        }
    }

    /// Runs `change(state)` as a queue_guard would.
    template <class Change>
    auto under_lock(Change change) {
        runtime_lock guard(queue_.lock, shared);
        const auto result = change(guard.state);
        const bool has_waiters = queue_.waiters.first != nullptr && !model::is_mutant("hide_waiters");
        guard.state = (guard.state & ~awaited) | (has_waiters ? awaited : 0);
        return result;
    }

    bool take_or_enlist(std::uint32_t& state, locker& self, bool was_woken) {
        if (was_woken && !model::is_mutant("stay_waking")) state &= ~ownership::waking;
        if ((std::exchange(state, state | ownership::held) & ownership::held) == 0) return true;
        push_back(queue_.waiters, self);
        if (was_woken && model::choose(2) == 0) state |= ownership::starving;
        return false;
    }

    /// False if it timed out.
    bool lock_slowly(locker& self) {
        const auto withdraw = [&](std::uint32_t /*state*/) {
            const bool is_waiting = self.next != nullptr;
            unlink(queue_.waiters, self);
            return is_waiting;
        };
        for (bool was_woken = false;; was_woken = true) {
            if (under_lock([&](std::uint32_t& state) { return take_or_enlist(state, self, was_woken); })) return true;
            if (model::choose(4) == 0 && under_lock(withdraw)) return false;
            while (!self.is_woken.exchange(false, std::memory_order_acquire)) self.bell.wait();
            if (self.outcome == wait_outcome::completed) return true;
        }
    }

    /// Returns whom to wake.
    wait_node* release(std::uint32_t& state) {
        model::expect((state & ownership::held) != 0, "its holder finds it held");
        wait_node* oldest = queue_.waiters.first;
        if (oldest != nullptr && (state & ownership::starving) != 0) {
            oldest->outcome = wait_outcome::completed;
            if (model::choose(2) == 0) state &= ~ownership::starving;
        } else {
            state &= ~(ownership::held | ownership::starving);
            if (oldest == nullptr || (state & ownership::waking) != 0) return nullptr;
            state |= ownership::waking;
            oldest->outcome = wait_outcome::retry;
        }
        unlink(queue_.waiters, *oldest);
        return oldest;
    }

    void unlock_slowly() {
        auto* woken = static_cast<locker*>(under_lock([&](std::uint32_t& state) { return release(state); }));
        if (woken == nullptr) return;
        woken->is_woken.store(true, std::memory_order_release);
        woken->bell.ring();
    }

    void after() override { model::expect((queue_.lock.bits.load() & ~ownership::waking) == 0, "it ends up free"); }

    wait_queue queue_;
    std::array<locker, 3> lockers_{};
    model::plain guarded_;
};

const bool added = model::add_check<three_lockers>("mutex_word", 10'000);

}  // namespace gort::detail::mutex_word_check
