#include "dispatch/class_choice.hpp"

#include <algorithm>

#include "dispatch/class_charges.hpp"

namespace gort::detail {

namespace {

/// For each class, what the monitor found on the Ps' own queues at its latest pass.
constinit std::array<std::atomic<int>, class_table::limit> stealable_at_last_pass{};

}  // namespace

bool try_serve(processor& own, scheduling_class& wanted, nanoseconds now) noexcept {
    scheduling_class& former = own.served();
    if (&wanted == &former) return true;
    if (!wanted.try_enter()) return false;
    charge_served_class(own, now);
    former.leave();
    serve_uncounted(own, wanted);
    const nanoseconds since = wanted.waiting_since.exchange(0, std::memory_order_relaxed);
    if (since != 0 && wanted.demand() != 0) wanted.delays.add(now - since);
    return true;
}

void serve_uncounted(processor& own, scheduling_class& wanted) noexcept {
    own.served_class.store(&wanted, std::memory_order_relaxed);
    own.queue_key = wanted.index;
}

class_census::class_census(const runtime_state& runtime) noexcept
    : classes_(&runtime.classes), count_(runtime.classes.count()) {
    int in_default_class = runtime.processors.max_procs() - runtime.counts.idle();
    for (int index = 0; index < count_; ++index) {
        const scheduling_class& each = classes_->at(index);
        entries_[index] = {.processors = each.serving.load(),
                           .demand = static_cast<int>(std::min<std::size_t>(each.demand(), processor_limit))};
        in_default_class -= entries_[index].processors;
    }
    entries_[0].processors = std::max(in_default_class, 0);
}

class_census class_census::take(runtime_state& runtime, const processor* asking, nanoseconds now) noexcept {
    std::array<int, class_table::limit> stealable{};
    runtime.processors.for_each_active([&](const processor& each) {
        if (&each == asking || each.status() == processor_status::idle) return;
        // The one goroutine that waits on a P that switches often is half of a pair, which no thief takes.
        const auto queued = static_cast<int>(std::min<std::uint32_t>(each.queued(), processor_limit));
        if (queued > 1 || !each.is_fine_grained() || each.is_stalled(now)) stealable[each.served().index] += queued;
    });
    if (asking == nullptr) runtime.classes.clock.procs.store(runtime.processors.max_procs());
    class_census taken(runtime);
    for (int index = 0; index < taken.count_; ++index) {
        if (asking == nullptr) stealable_at_last_pass[index].store(stealable[index], std::memory_order_relaxed);
        entry& counted = taken.entries_[index];
        counted.demand += stealable[index];
        std::atomic<nanoseconds>& since = runtime.classes.at(index).waiting_since;
        if (counted.demand != 0 && counted.processors == 0 && since.load(std::memory_order_relaxed) == 0)
            since.store(now, std::memory_order_relaxed);
    }
    return taken;
}

class_census class_census::estimate(const runtime_state& runtime) noexcept {
    class_census estimated(runtime);
    for (int index = 0; index < estimated.count_; ++index)
        estimated.entries_[index].demand += stealable_at_last_pass[index].load(std::memory_order_relaxed);
    return estimated;
}

scheduling_class* class_census::first_waiting(const scheduling_class& served) const noexcept {
    scheduling_class* first = nullptr;
    for (int index = 0; index < count_; ++index) {
        if (entries_[index].demand <= 0) continue;
        scheduling_class& each = classes_->at(index);
        const bool is_at_cap =
            each.is_capped() && other_processors(each, served) >= each.cap.load(std::memory_order_relaxed);
        if (!is_at_cap && (first == nullptr || rank(each, served) < rank(*first, served))) first = &each;
    }
    return first;
}

scheduling_class* class_census::owed_before(const scheduling_class& served) const noexcept {
    scheduling_class* first = first_waiting(served);
    return first != nullptr && first != &served && rank(*first, served) < rank(served, served) ? first : nullptr;
}

void class_census::note_move(const scheduling_class& from, const scheduling_class& to) noexcept {
    --entries_[from.index].processors;
    ++entries_[to.index].processors;
    --entries_[to.index].demand;
}

int class_census::other_processors(const scheduling_class& asked, const scheduling_class& served) const noexcept {
    return std::max(entries_[asked.index].processors - (&asked == &served ? 1 : 0), 0);
}

weighted_time class_census::rank(const scheduling_class& asked, const scheduling_class& served) const noexcept {
    return asked.share.rank(other_processors(asked, served));
}

bool may_be_urgent(const class_table& classes, const scheduling_class& asked, nanoseconds now) noexcept {
    if (!classes.is_in_use()) return true;
    return !asked.is_capped() && !classes.any_of([&](const scheduling_class& other) {
        return other.competes(now) && asked.share.is_far_ahead_of(other.share, classes.clock);
    });
}

class_standing standing_of(const class_table& classes, const scheduling_class& asked, nanoseconds now) noexcept {
    class_standing found;
    for (int index = 0; index < classes.count(); ++index) {
        const scheduling_class& other = classes.at(index);
        if (&other != &asked && other.competes(now))
            ++(other.share.is_behind(asked.share) ? found.behind : found.ahead);
    }
    return found;
}

}  // namespace gort::detail
