#include "sched/timer_queue.hpp"

#include <algorithm>

#include "os/memory.hpp"
#include "sched/runtime_lock.hpp"
#include "sched/section.hpp"

namespace gort::detail {

namespace {

constexpr std::uint32_t arity = 4;
constexpr std::uint32_t smallest_capacity = 4096;  // Pages that are not touched cost nothing.

}  // namespace

timer_queue::~timer_queue() {
    if (heap_ != nullptr) unmap(heap_, capacity_ * sizeof(entry));
}

void timer_queue::add(timer_node& timer, sharing mode) noexcept {
    const runtime_lock guard(lock_, mode);
    insert(timer);
}

bool timer_queue::cancel(timer_node& timer, sharing mode) noexcept {
    // Acquire pairs with the release in fire_due: a timer that is pending nowhere has finished firing.
    while (timer_queue* queue = timer.queue.load(std::memory_order_acquire)) {
        const runtime_lock guard(queue->lock_, mode);
        if (timer.queue.load(std::memory_order_relaxed) != queue) continue;
        queue->erase(timer.heap_index);
        timer.queue.store(nullptr, std::memory_order_relaxed);
        return true;
    }
    return false;
}

void timer_queue::fire_due(section& inside, nanoseconds now, goroutine_list& woken) noexcept {
    int left = 512;  // So that others get at the lock, and the woken get to run.
    for (backoff waiting; left > 0 && earliest() <= now;) {
        timer_node::result result = timer_node::result::done;
        timer_node* unfinished = nullptr;
        {
            const runtime_lock guard(lock_, inside.mode());
            const int left_before = left;
            for (; left > 0 && earliest() <= now && unfinished == nullptr; --left) {
                timer_node& timer = *heap_[0].timer;
                prefetch_due(now);
                result = timer.fire(timer, inside, now, woken);
                if (result == timer_node::result::busy) break;
                if (result == timer_node::result::again) {
                    settle({timer.when, &timer}, 0);
                } else {
                    if (result == timer_node::result::unlock_first) unfinished = &timer;
                    erase(0);
                    timer.queue.store(nullptr, std::memory_order_release);
                }
            }
            plan_rest(now, left_before - left);
        }
        if (unfinished != nullptr) unfinished->fire(*unfinished, inside, now, woken);
        if (result == timer_node::result::busy) waiting.pause();
    }
}

/// Each timer lies on another stack, and so costs a TLB miss. Those near the top of the heap are the next to fire.
void timer_queue::prefetch_due(nanoseconds now) const noexcept {
    for (std::uint32_t index = 1; index < std::min(size(), 1 + arity + arity * arity); ++index) {
        if (heap_[index].when <= now) __builtin_prefetch(heap_[index].timer);
    }
}

void timer_queue::plan_rest(nanoseconds now, nanoseconds fired) noexcept {
    constexpr nanoseconds longest_rest = 500 * microsecond;
    constexpr nanoseconds thick_interval = 10 * microsecond;  // About what a wake-up costs.
    constexpr nanoseconds sample_size = 32;
    fired_count_ += fired;
    if (fired_count_ < sample_size) return;
    const nanoseconds interval = (now - std::exchange(counting_since_, now)) / std::exchange(fired_count_, 0);
    // A timer stays for as long as it takes all that are pending to fire.
    const nanoseconds rest = interval < thick_interval ? std::min(interval * size() / 16, longest_rest) : 0;
    rest_until_.store(earliest() > now ? now + rest : 0, std::memory_order_relaxed);
}

timer_node* timer_queue::discard_until(timer_node::action wanted, sharing mode) noexcept {
    const runtime_lock guard(lock_, mode);
    while (size() > 0) {
        timer_node& timer = *heap_[size() - 1].timer;
        const bool is_wanted = timer.fire == wanted;
        erase(size() - 1);
        timer.queue.store(nullptr, std::memory_order_release);
        if (is_wanted) return &timer;
    }
    return nullptr;
}

void timer_queue::move_all_to(timer_queue& heir, sharing mode) noexcept {
    const runtime_lock own_guard(lock_, mode);
    const runtime_lock heir_guard(heir.lock_, mode);
    while (size() > 0) {
        timer_node& timer = *heap_[size() - 1].timer;
        erase(size() - 1);
        heir.insert(timer);
    }
}

void timer_queue::insert(timer_node& timer) noexcept {
    const std::uint32_t count = size();
    if (count == capacity_) [[unlikely]]
        resize(std::max(2 * capacity_, smallest_capacity));
    size_.store(count + 1, std::memory_order_relaxed);
    timer.queue.store(this, std::memory_order_release);
    settle({timer.when, &timer}, count);
}

void timer_queue::erase(std::uint32_t index) noexcept {
    const std::uint32_t count = size() - 1;
    size_.store(count, std::memory_order_relaxed);
    if (index != count) settle(heap_[count], index);
    if (count == 0) earliest_.store(never, std::memory_order_relaxed);
    if (capacity_ > smallest_capacity && count < capacity_ / 4) [[unlikely]]
        resize(capacity_ / 2);
}

/// Puts `moving` where it belongs, starting from the hole at `index`.
void timer_queue::settle(entry moving, std::uint32_t index) noexcept {
    const auto put = [this](entry placed, std::uint32_t place) {
        heap_[place] = placed;
        placed.timer->heap_index = place;
    };
    while (index > 0 && moving.when < heap_[(index - 1) / arity].when) {
        const std::uint32_t parent = (index - 1) / arity;
        put(heap_[parent], index);
        index = parent;
    }
    const std::size_t count = size();
    for (std::size_t first = 0; (first = std::size_t{index} * arity + 1) < count;) {
        const entry* least =
            std::ranges::min_element(heap_ + first, heap_ + std::min(first + arity, count), {}, &entry::when);
        if (least->when >= moving.when) break;
        put(*least, index);
        index = static_cast<std::uint32_t>(least - heap_);
    }
    put(moving, index);
    earliest_.store(heap_[0].when, std::memory_order_relaxed);
}

void timer_queue::resize(std::uint32_t capacity) noexcept {
    const std::size_t bytes = capacity * sizeof(entry);
    heap_ = reinterpret_cast<entry*>(heap_ == nullptr ? map(bytes, "timers")
                                                      : remap(heap_, capacity_ * sizeof(entry), bytes, "timers"));
    capacity_ = capacity;
}

}  // namespace gort::detail
