#include "goroutine/switching.hpp"

#include "goroutine/locals.hpp"
#include "process/crash.hpp"
#include "runtime/bubble.hpp"
#include "runtime/runtime.hpp"
#include "stack/traceback.hpp"

namespace gort::detail {

namespace {

/// Runs user code, outside the section, and with nobody above it to catch.
template <class Code>
[[gnu::always_inline]] inline auto run_outside(runtime_section& section, Code code) noexcept {
    section.step_out();
    try {
        return code();
    } catch (...) {
        report_uncaught_exception();
    }
}

/// After the goroutine's last step. The section is closed, and is open again afterwards.
[[gnu::always_inline]] inline void finish(runtime_state& runtime, runtime_section& section, goroutine& self,
                                          bool borrows_thread) noexcept {
    for (;;) {
        if (self.extras.load(std::memory_order_relaxed) != nullptr) [[unlikely]]
            destroy_extras(self);
        section.step_in(runtime_section::entry::at_once);
        // Before anyone is told, so that whoever joins it no longer counts it.
        count_up(section.thread().spawning.ended);
        completion* observer = std::exchange(self.observer, nullptr);
        if (observer == nullptr || !observer->finished(section)) break;
        count_up(section.thread().spawning.started);
        section.step_out();
        observer->clean_up();
    }
    thread_record& thread = section.thread();
    if (self.in_bubble != nullptr) [[unlikely]]
        self.in_bubble->left(section, self);
    if (borrows_thread) [[unlikely]]
        --thread.pins;
    // Its thread would go on owning its locks, and would let the next goroutine into a recursive one.
    if (thread.must_stay()) [[unlikely]]
        thread.must_exit = true;
    self.bound_stack = nullptr;
    self.route.assign(false);
    self.plain_locks = 0;
    self.history = {};
    if (self.class_index() != 0) [[unlikely]]
        runtime.classes.of(self).note_member_ending();
    self.state.store(activity::unused, std::memory_order_release);  // Pairs with the search for an unused class.
    runtime.pools.records.release(thread.caches.records, self);
}

/// The step has left its section open, and the goroutine enlisted.
inline void suspend(runtime_section& section, goroutine& self) noexcept {
    section.continue_on(this_thread());
    release_edge(edge_key_of(self));
    self.bound_stack = nullptr;
    self.route.assign(false);
    self.context.store(needs_stack(), std::memory_order_release);
}

/// Gives up `own`, and returns when another goroutine has been bound to it.
[[gnu::always_inline]] inline thread_record& vacate(runtime_state& runtime, thread_record& thread, stack& own,
                                                    std::byte* identity, goroutine* next) noexcept {
    release_edge(&own);
    destination target{};
    if (!own.switches_indirectly() && !thread.must_exit) [[likely]] {
        target = aim_at(thread, next);
        runtime.pools.stacks.release(thread.caches.stacks, own);
    } else {
        thread.switching.handed = next;
        thread.switching.vacated = &own;
        target = own_stack(thread);
    }
    thread.switching.save_to = &own.idle_context;
    return arrive_as(identity, jump(own.notes, target.context, *target.notes, &thread));
}

/// For the first goroutine on a stack. Returns the stack's thread identity.
[[gnu::always_inline]] inline std::byte* establish_identity(runtime_section& section, stack& own,
                                                            goroutine& first) noexcept {
    if (!the_runtime().pools.stacks.has_identity(own.size_class)) return carriers_identity;
    section.thread().current = &first;
    section.step_out();
    {
        const race_detector::ignored_scope ignored;
        create_identity(own);
        race_detector::exempt_errno();
    }
    section.step_in(runtime_section::entry::at_once);
    first.route.assign(own.switches_indirectly());
    return thread_pointer();
}

}  // namespace

[[gnu::noinline]] void switch_opted_out(runtime_section& section, goroutine& self, goroutine* next) noexcept {
    switch_without_identity<true>(section, self, next);
}

void run_goroutines_on_stack(arrival first) noexcept {
    mark_outermost_frame();
    report_exceptions_where_thrown();
    stack& own = *static_cast<thread_record*>(first.data)->switching.handed->bound_stack;
    own.notes.arrive();
    runtime_section section(arrive(first), runtime_section::inherited{});
    acquire_edge(&own);  // The detector remembers what was done in this memory before it went cold.
    runtime_state& runtime = the_runtime();
    goroutine* self = section.thread().switching.handed;
    std::byte* const identity = establish_identity(section, own, *self);
    const bool borrows_thread = identities.mode == identity_mode::threads && !shares_thread_locals(own.size_class);
    for (;;) {
        section.thread().current = self;
        if (borrows_thread) [[unlikely]]
            ++section.thread().pins;
        runtime.initial_floating_point_mode.apply();
        const std::uint64_t parent_id = self->parent_id.load(std::memory_order_relaxed);
        acquire_edges_of_goroutine(section.thread());
        if (run_outside(section, [self] { return self->step(self->body); }) == step_result::finished) {
            finish(runtime, section, *self, borrows_thread);
        } else {
            suspend(section, *self);
        }

        processor* held = section.thread().must_exit ? nullptr : section.held_processor();
        self = held != nullptr ? held->pick_after_end(parent_id) : nullptr;
        if (self != nullptr && self->context.load(std::memory_order_acquire) == needs_stack() &&
            self->size_class == own.size_class && !race_detector::is_runtime_hidden()) {
            // It runs right here, on a warm stack and with no switch.
            self->context.store(nullptr, std::memory_order_relaxed);
            self->bound_stack = &own;
            self->route.assign(own.switches_indirectly());
        } else {
            section.continue_on(vacate(runtime, section.thread(), own, identity, self));
            self = section.thread().switching.handed;
        }
    }
}

}  // namespace gort::detail
