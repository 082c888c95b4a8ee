// libc_code.hpp: where in memory the code of the C library lies, and that of an allocator which replaces its malloc.
//
// A thread that is interrupted anywhere else is unlikely to hold a lock of malloc's or stdio's.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace gort::detail {

class libc_code {
public:
    /// Looks through the loaded libraries. It finds nothing of those that are linked statically.
    void find() noexcept;

    /// Signal handlers may call it.
    bool contains(std::uintptr_t address) const noexcept;

private:
    struct range {
        std::uintptr_t start;
        std::size_t size;
    };

    std::array<range, 8> ranges_{};
    std::size_t count_ = 0;
};

}  // namespace gort::detail
