// preempted_threads.hpp: the threads that wait for a P in the middle of a goroutine, oldest first.
// The dispatcher's lock guards it.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <span>

#include "os/intrusive_list.hpp"
#include "runtime/scheduling_class.hpp"
#include "runtime/thread_record.hpp"

namespace gort::detail {

class preempted_threads {
public:
    /// Anyone may read it.
    int count() const noexcept { return count_.load(std::memory_order_relaxed); }
    bool contains(const thread_record& thread) const noexcept { return threads_.contains(thread); }

    /// One that is there already keeps its place.
    void add(thread_record& thread, scheduling_class& its_class) noexcept {
        if (contains(thread)) return;
        threads_.push_back(thread);
        thread.dispatch.preempted_in = &its_class;
        thread.dispatch.awaits_processor.store(true, std::memory_order_relaxed);
        ++its_class.preempted_threads;
        ++count_;
    }

    void remove(thread_record& thread) noexcept {
        if (!contains(thread)) return;
        threads_.remove(thread);
        --thread.dispatch.preempted_in->preempted_threads;
        --count_;
        // Release pairs with the acquire of the stopped thread, which then sees the P that it has been granted.
        thread.dispatch.awaits_processor.store(false, std::memory_order_release);
    }

    template <class Predicate>
    thread_record* find(Predicate holds) const {
        thread_record* each = threads_.front();
        while (each != nullptr && !holds(*each)) each = threads_.next(*each);
        return each;
    }

    thread_record* oldest_of(const scheduling_class& wanted) const noexcept {
        return find([&](const thread_record& each) { return each.dispatch.preempted_in == &wanted; });
    }
    /// The same, but one that is near the front overtakes those before it if it will wake on `core`.
    thread_record* take_turn(const scheduling_class& wanted, int core) noexcept {
        std::array<thread_record*, tuning::threads_tried_for_core> passed{};
        int count = 0;
        thread_record* last = find([&](thread_record& each) {
            if (each.dispatch.preempted_in != &wanted) return false;
            if (each.kernel.last_core() == core) return true;
            passed[count++] = &each;
            return count == std::ssize(passed) || each.dispatch.turns_lost >= tuning::most_turns_lost;
        });
        if (last == nullptr || (count > 0 && last == passed[count - 1])) return passed.front();
        for (thread_record* each : std::span(passed.data(), count)) ++each->dispatch.turns_lost;
        last->dispatch.turns_lost = std::max(last->dispatch.turns_lost - count, -tuning::most_turns_lost);
        return last;
    }
    thread_record* oldest() const noexcept { return threads_.front(); }

private:
    intrusive_list<thread_record, &thread_record::among_preempted> threads_;
    std::atomic<int> count_{0};
};

}  // namespace gort::detail
