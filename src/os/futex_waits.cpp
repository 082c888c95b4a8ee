// futex_waits.cpp: how the lock and the doorbell sleep. It makes no system call itself, so the model checks can run it.
#include "os/futex.hpp"

namespace gort::detail {

void futex_lock::lock_slowly() noexcept {
    for (backoff waiting; waiting.is_spinning();) {
        waiting.pause();
        if (word_.load(std::memory_order_relaxed) == unlocked && try_lock()) return;
    }
    while (word_.exchange(awaited, std::memory_order_acquire) != unlocked) futex_wait(word_, awaited);
}

void doorbell::wait(nanoseconds deadline) noexcept {
    std::uint32_t expected = silent;
    if (word_.compare_exchange_strong(expected, asleep, std::memory_order_relaxed)) futex_wait(word_, asleep, deadline);
    word_.exchange(silent, std::memory_order_acquire);
}

}  // namespace gort::detail
