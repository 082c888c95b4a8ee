#include "stack/stack_guards.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <mutex>
#include <utility>

#include "os/environment.hpp"
#include "os/errno_keeper.hpp"
#include "os/memory.hpp"
#include "os/text.hpp"

namespace gort::detail {

namespace {

constexpr int install_guard_advice = 102;  // MADV_GUARD_INSTALL, which older headers lack.

/// A write trap lets reads through, and elsewhere a compiler may probe a large frame with those.
#if defined(__x86_64__)
constexpr bool stack_probes_write = true;
#else
constexpr bool stack_probes_write = false;
#endif

/// qemu accepts the advice and ignores it, so this has the kernel read from a guarded page.
bool guard_regions_fault() noexcept {
    const errno_keeper keeper;
    std::byte* page = map(page_size(), "a probe of guard regions");
    const bool faults = advise(page, page_size(), install_guard_advice) &&
                        syscall(SYS_faccessat, AT_FDCWD, page, F_OK) != 0 && errno == EFAULT;
    unmap(page, page_size());
    return faults;
}

bool protect(const stack& guarded, int access) noexcept {
    return mprotect(guarded.guard(), guard_size, access) == 0;
}

}  // namespace

stack_guards::settings stack_guards::settings::for_this_process() {
    // Valgrind knows nothing of guard regions, and stops at 30,000 mappings.
    if (is_under_valgrind()) return {.use_regions = false, .use_write_trap = false, .protection_budget = 8000};
    constexpr std::size_t default_map_count = 65530;
    std::array<char, 32> buffer;
    const std::size_t map_count =
        parse_decimal<std::size_t>(read_short_file("/proc/sys/vm/max_map_count", buffer)).value_or(default_map_count);
    return {.use_regions = process_environment().guard_regions && guard_regions_fault(),
            .use_write_trap = stack_probes_write,
            .protection_budget = map_count / 4};
}

stack_guards::stack_guards(settings chosen) noexcept : settings_(chosen) {}

stack_guards::~stack_guards() {
    if (movable_ != nullptr) unmap(static_cast<void*>(movable_), movable_capacity_ * sizeof(void*));
}

void stack_guards::prepare(std::span<std::byte> slab) noexcept {
    const errno_keeper keeper;
    const std::lock_guard guard(lock_);
    if (settings_.use_write_trap && !has_permanent_guards_left()) trap_.admit(slab);
}

void stack_guards::install(stack& fresh) noexcept {
    // Locked memory refuses a region.
    if (settings_.use_regions && advise(fresh.guard(), guard_size, install_guard_advice)) {
        fresh.guarded_by = guard_kind::region;
        return;
    }
    const errno_keeper keeper;
    const std::lock_guard guard(lock_);
    if (has_permanent_guards_left() && protect(fresh, PROT_NONE)) {
        fresh.guarded_by = guard_kind::protection;
        ++permanent_count_;
    } else if (trap_.protect({fresh.guard(), guard_size})) {
        fresh.guarded_by = guard_kind::write_trap;
    } else {
        fresh.guarded_by = guard_kind::movable;
    }
}

void stack_guards::forget(stack& unused) noexcept {
    if (unused.guarded_by != guard_kind::protection && unused.guarded_by != guard_kind::movable) return;
    const std::lock_guard guard(lock_);
    if (unused.guarded_by == guard_kind::protection) --permanent_count_;
    if (unused.guard_state.exchange(movable_guard::absent) != movable_guard::absent) unlist(unused);
}

bool stack_guards::activate(stack& about_to_run) noexcept {
    movable_guard expected = movable_guard::idle;
    if (about_to_run.guard_state.compare_exchange_strong(expected, movable_guard::in_use)) return true;

    const std::lock_guard guard(lock_);
    // Where every guard is in use, the budget is exceeded for as long as that lasts.
    while (movable_count_ >= (settings_.protection_budget + 1) / 2 && evict_one()) {
    }
    // The rest of the program may have used up the mappings.
    while (!protect(about_to_run, PROT_NONE)) {
        if (!evict_one()) return false;
    }
    if (movable_count_ == movable_capacity_) {
        const std::size_t capacity = std::max(2 * movable_capacity_, page_size() / sizeof(void*));
        remap_array(movable_, std::exchange(movable_capacity_, capacity), capacity, "the list of stack guards");
    }
    about_to_run.guard_index = static_cast<std::uint32_t>(movable_count_);
    movable_[movable_count_++] = &about_to_run;
    about_to_run.guard_state.store(movable_guard::in_use, std::memory_order_relaxed);
    return true;
}

bool stack_guards::evict_one() noexcept {
    const std::size_t first = random_.below(static_cast<std::uint32_t>(movable_count_));
    for (std::size_t step = 0; step < movable_count_; ++step) {
        stack& victim = *movable_[(first + step) % movable_count_];
        movable_guard expected = movable_guard::idle;
        if (!victim.guard_state.compare_exchange_strong(expected, movable_guard::absent)) continue;
        // This joins mappings, so it does not run out of them; and a guard that stayed would do no harm.
        protect(victim, PROT_READ | PROT_WRITE);
        unlist(victim);
        return true;
    }
    return false;
}

void stack_guards::unlist(stack& listed) noexcept {
    stack* last = movable_[--movable_count_];
    last->guard_index = listed.guard_index;
    movable_[listed.guard_index] = last;
}

}  // namespace gort::detail
