// block_pool.hpp: memory for what comes and goes with goroutines: large captures, channels, futures, coroutine frames.
//
// malloc keeps only seven freed blocks of a size at hand, and goroutines come in thousands.
#pragma once

#include <cstddef>
#include <new>

namespace gort::detail {

/// As `::operator new`, with its alignment. Not from a runtime section.
[[gnu::malloc, gnu::returns_nonnull]] void* allocate_block(std::size_t size);
void free_block(void* block, std::size_t size) noexcept;

/// Makes `new` and `delete` of a derived class use the pool.
struct pooled {
    static void* operator new(std::size_t size) { return allocate_block(size); }
    static void operator delete(void* block, std::size_t size) noexcept { free_block(block, size); }
    static void* operator new(std::size_t size, std::align_val_t alignment) { return ::operator new(size, alignment); }
    static void operator delete(void* block, std::align_val_t alignment) noexcept {
        ::operator delete(block, alignment);
    }
};

}  // namespace gort::detail
