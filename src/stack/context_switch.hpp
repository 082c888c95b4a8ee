// context_switch.hpp: the jump from one stack to another, and the per-thread state that has to travel with it.
//
// The jump is Boost.Context's fcontext, which no other file names.
// Rejected: our own assembly. It was 3% faster, and inlined it corrupted AVX-512 registers.
#pragma once

#include <cxxabi.h>

#include <boost/context/detail/fcontext.hpp>
#include <cfenv>
#include <cstddef>
#include <cstdint>

#include "stack/sanitizer_notes.hpp"

namespace gort::detail {

/// Where a stack that is not running left off.
using saved_context = boost::context::detail::fcontext_t;

/// What a stack learns on being jumped to: `fctx` is where the jumper left off, and `data` is its message.
using arrival = boost::context::detail::transfer_t;

/// The floating-point rounding mode and traps.
class floating_point_mode {
public:
    static floating_point_mode current() noexcept {
        floating_point_mode mode;
#if defined(__x86_64__)
        asm volatile("stmxcsr %0\n\tfnstcw %1" : "=m"(mode.words_.__mxcsr), "=m"(mode.words_.__control_word));
#else
        fegetmode(&mode.words_);
#endif
        return mode;
    }

    /// As a number, which is the same for equal modes.
    std::uint32_t packed() const noexcept {
#if defined(__x86_64__)
        constexpr std::uint32_t control_bits = 0xffc0;  // The rest are status flags.
        return std::uint32_t{words_.__control_word} << 16 | (words_.__mxcsr & control_bits);
#else
        return words_;
#endif
    }
    static floating_point_mode unpack(std::uint32_t packed) noexcept {
        floating_point_mode mode;
#if defined(__x86_64__)
        mode.words_.__control_word = static_cast<std::uint16_t>(packed >> 16);
        mode.words_.__mxcsr = packed & 0xffff;
#else
        mode.words_ = packed;
#endif
        return mode;
    }

    void apply() const noexcept {
#if defined(__x86_64__)
        // fesetmode first reads the status flags, which takes 4 ns; these two take one.
        asm volatile("ldmxcsr %0\n\tfldcw %1" : : "m"(words_.__mxcsr), "m"(words_.__control_word));
#else
        fesetmode(&words_);
#endif
    }

private:
    femode_t words_{};
};

/// A context that will call `entry`, which must never return, on the stack that ends at `top`.
inline saved_context make_context(std::byte* top, std::size_t size, void (*entry)(arrival)) noexcept {
    return boost::context::detail::make_fcontext(top, size, entry);
}

/// Among many stacks, most are in no cache and no TLB. Fetching those of a whole batch at once overlaps the misses.
inline void prefetch_top_frames(saved_context context) noexcept {
    constexpr std::size_t line = 64;
    if (context == nullptr) return;
    for (std::size_t offset = 0; offset < 7 * line; offset += line) {
        __builtin_prefetch(static_cast<const char*>(context) + offset);
    }
}

inline arrival return_to_target(arrival from) noexcept {
    return from;
}

/// Leaves the stack `from` for `target`, and returns when something jumps back.
///
/// A target that has run before is resumed by a return instruction, which keeps the CPU's prediction of returns in
/// step. After jump_fcontext's indirect jump, every return up the resumed stack is mispredicted.
[[gnu::always_inline]] inline arrival jump(sanitizer_notes& from, saved_context target, const sanitizer_notes& to,
                                           void* message, bool target_is_new = false) noexcept {
#if !defined(__x86_64__)
    const floating_point_mode mode = floating_point_mode::current();  // Only on x86 does fcontext keep it.
#endif
    from.leave_for(to);
    const arrival back = target_is_new ? boost::context::detail::jump_fcontext(target, message)
                                       : boost::context::detail::ontop_fcontext(target, message, return_to_target);
    from.arrive();
#if !defined(__x86_64__)
    mode.apply();
#endif
    return back;
}

/// A thread's exceptions in flight, laid out as the Itanium C++ ABI's __cxa_eh_globals.
struct exception_state {
    /// Call this once for each thread: the compiler takes the function behind it for a constant.
    static exception_state* of_this_thread() noexcept;

    bool is_empty() const noexcept { return caught == nullptr && uncaught == 0; }

    void* caught = nullptr;
    unsigned int uncaught = 0;
};

}  // namespace gort::detail
