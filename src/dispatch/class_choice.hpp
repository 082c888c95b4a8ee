// class_choice.hpp: which work class a P serves.
//
// Callers check `class_table::is_in_use` first, so a program that makes no class does none of this.
#pragma once

#include <array>

#include "runtime/runtime.hpp"

namespace gort::detail {

/// For whoever owns a regular P whose queues are empty. False if `wanted` is at its cap.
bool try_serve(processor& own, scheduling_class& wanted, nanoseconds now) noexcept;
/// The same for an urgent P, which counts towards no cap.
void serve_uncounted(processor& own, scheduling_class& wanted) noexcept;

/// How many Ps serve each class at one moment, and how many more it could use.
class class_census {
public:
    /// Of no classes.
    class_census() = default;

    /// `asking` is a P that may leave its own class, and whose own queues do not count. The monitor gives none, and
    /// its call also brings up to date what `estimate` and the shares know of the Ps.
    static class_census take(runtime_state& runtime, const processor* asking, nanoseconds now) noexcept;
    /// Looks at no P, so it suits the dispatcher's lock, which the threads of all Ps may want at one tick.
    static class_census estimate(const runtime_state& runtime) noexcept;

    /// What a P that serves `served` and has run dry should serve next. Null if no class could use it.
    scheduling_class* first_waiting(const scheduling_class& served) const noexcept;
    /// The class for which such a P should leave its own, though that has work; or null.
    scheduling_class* owed_before(const scheduling_class& served) const noexcept;

    /// Counts a P as though it had changed class already.
    void note_move(const scheduling_class& from, const scheduling_class& to) noexcept;

private:
    struct entry {
        int processors = 0;
        int demand = 0;
    };

    explicit class_census(const runtime_state& runtime) noexcept;
    /// The Ps of `asked`, but for one that serves `served`.
    int other_processors(const scheduling_class& asked, const scheduling_class& served) const noexcept;
    weighted_time rank(const scheduling_class& asked, const scheduling_class& served) const noexcept;

    const class_table* classes_ = nullptr;
    int count_ = 0;
    std::array<entry, class_table::limit> entries_{};
};

/// Whether members may run on an urgent P: their class has no cap, and keeps no other from its share.
bool may_be_urgent(const class_table& classes, const scheduling_class& asked, nanoseconds now) noexcept;

class_standing standing_of(const class_table& classes, const scheduling_class& asked, nanoseconds now) noexcept;

}  // namespace gort::detail
