#include "sched/block_pool.hpp"

#include <algorithm>

#include <gort/detail/block_pool.hpp>

#include "sched/scheduler.hpp"

namespace gort::detail {

namespace {

// A sanitizer has to see every block come and go.
#if defined(GORT_ADDRESS_SANITIZER) || defined(GORT_THREAD_SANITIZER)
constexpr std::size_t largest_pooled_size = 0;
#else
constexpr std::size_t largest_pooled_size = block_pool::largest_size;
#endif

[[gnu::noinline]] void* refill_or_allocate(thread_record* thread, block_pool::size_class rounded) {
    void* block = thread != nullptr ? the_scheduler().blocks.take(thread->blocks, rounded.index) : nullptr;
    return block != nullptr ? block : ::operator new(rounded.size);
}

}  // namespace

void* allocate_block(std::size_t size) {
    if (size > largest_pooled_size) [[unlikely]]
        return ::operator new(size);
    const block_pool::size_class rounded = block_pool::class_of(size);
    thread_record* thread = this_thread_if_known();
    void* block = thread != nullptr ? thread->blocks[rounded.index].try_take() : nullptr;
    return block != nullptr ? block : refill_or_allocate(thread, rounded);
}

void free_block(void* block, std::size_t size) noexcept {
    thread_record* thread = this_thread_if_known();
    // Without the runtime's threads nobody would ever trim the pool.
    if (size > largest_pooled_size || thread == nullptr || !thread->home->is_started()) return ::operator delete(block);
    thread->home->blocks.give(thread->blocks, block_pool::class_of(size).index, block);
}

bool block_pool::flush(cache& own) noexcept {
    const bool had_blocks = !std::ranges::all_of(own, &shelf::cache::is_empty);
    for (std::size_t index = 0; index < class_count; ++index) shelves_[index].flush(own[index]);
    return had_blocks;
}

void block_pool::plan_trim() noexcept {
    std::ranges::transform(shelves_, to_trim_.begin(), &shelf::count_unused);
}

bool block_pool::trim_some() noexcept {
    constexpr std::size_t batch = 4096;
    const auto left = std::ranges::find_if(to_trim_, [](std::size_t count) { return count != 0; });
    if (left == to_trim_.end()) return false;
    shelf& source = shelves_[static_cast<std::size_t>(left - to_trim_.begin())];
    for (std::size_t done = 0; done < batch && *left > 0; ++done, --*left) ::operator delete(source.take());
    return true;
}

bool block_pool::has_blocks() noexcept {
    return !std::ranges::all_of(shelves_, &shelf::is_empty);
}

}  // namespace gort::detail
