// worker_threads.hpp: the idle workers, and how many more may be created. The dispatcher's lock guards it.
//
// Invariant: no more threads than the limit hold regular Ps or are inside goroutines, but for a small reserve. That
// only watches, and runs the goroutines that hold a pthread mutex, for which all the others may be waiting.
#pragma once

#include <atomic>
#include <optional>

#include "os/intrusive_list.hpp"
#include "policy/tuning.hpp"
#include "runtime/thread_record.hpp"

namespace gort::detail {

class worker_threads {
public:
    // Anyone may read these three.
    int count() const noexcept { return count_.load(std::memory_order_relaxed); }  ///< Those on their way too.
    int limit() const noexcept { return limit_.load(std::memory_order_relaxed); }
    bool uses_reserve() const noexcept { return employed_.load(std::memory_order_relaxed) > limit(); }

    int set_limit(int limit) noexcept {
        next_creation_ = 0;
        return limit_.exchange(limit, std::memory_order_relaxed);
    }

    /// The latest to have gone idle, but `avoided` only if there is no other.
    thread_record* idle_one(const thread_record* avoided = nullptr) const noexcept {
        thread_record* first = idle_.front();
        return first != nullptr && first == avoided && idle_.size() > 1 ? idle_.next(*first) : first;
    }
    /// The same, but one of the latest that will wake on `core` goes first.
    thread_record* idle_one_for(std::optional<int> core, const thread_record* avoided) const noexcept {
        thread_record* each = core ? idle_.front() : nullptr;
        for (int tried = 0; each != nullptr && tried < tuning::threads_tried_for_core; ++tried) {
            if (each != avoided && each->kernel.last_core() == *core) return each;
            each = idle_.next(*each);
        }
        return idle_one(avoided);
    }
    template <class Visit>
    void for_each_idle(Visit visit) const {
        for (thread_record* each = idle_.front(); each != nullptr; each = idle_.next(*each)) visit(*each);
    }
    bool is_idle(const thread_record& worker) const noexcept { return idle_.contains(worker); }
    int idle_count() const noexcept { return static_cast<int>(idle_.size()); }

    void add_idle(thread_record& worker) noexcept {
        idle_.push_front(worker);
        recount();
    }
    void remove_idle(thread_record& worker) noexcept {
        idle_.remove(worker);
        recount();
    }

    /// Whether an idle worker may be given a regular P.
    bool can_employ() const noexcept { return !idle_.empty() && employed_.load(std::memory_order_relaxed) < limit(); }
    /// The same, now or as soon as one has been created.
    bool can_supply(nanoseconds now) const noexcept {
        return can_employ() || (count() < limit() && now >= next_creation_);
    }

    enum class creation { not_needed, at_limit, reserved };
    /// Counts a thread that is about to be created, if the Ps that await one, or the watcher's duty, call for it.
    creation reserve(int for_processors, bool for_watcher, bool may_use_reserve, nanoseconds now) noexcept {
        const bool watcher_lacks_one = for_watcher && idle_.empty() && starting_ == 0;
        if ((for_processors <= starting_ && !watcher_lacks_one) || now < next_creation_) return creation::not_needed;
        if (count() >= limit() + (watcher_lacks_one && may_use_reserve ? tuning::reserve_threads : 0)) {
            return for_processors > 0 ? creation::at_limit : creation::not_needed;
        }
        ++count_;
        ++starting_;
        return creation::reserved;
    }
    void pause_creation(nanoseconds until) noexcept { next_creation_ = until; }

    void note_creation_failed() noexcept {
        --count_;
        --starting_;
    }
    /// Before it is added to the idle ones.
    void note_started() noexcept { --starting_; }
    void note_ended() noexcept {
        --count_;
        next_creation_ = 0;
        recount();
    }

private:
    void recount() noexcept { employed_.store(count() - starting_ - idle_count(), std::memory_order_relaxed); }

    intrusive_list<thread_record, &thread_record::among_idle> idle_;  ///< The latest first; the watcher too.
    std::atomic<int> count_{0};
    std::atomic<int> employed_{0};
    std::atomic<int> limit_{10'000};
    int starting_ = 0;
    nanoseconds next_creation_ = 0;
};

}  // namespace gort::detail
