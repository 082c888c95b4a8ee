#include "sync/channel.hpp"

#include <stdexcept>
#include <string>

#include <gort/chan.hpp>

#include "os/memory.hpp"
#include "sched/spawn.hpp"

namespace gort::detail {

namespace {

bool is_overaligned(const element_operations& elements) noexcept {
    return elements.alignment > __STDCPP_DEFAULT_NEW_ALIGNMENT__;
}

void dispose_of_channel(channel_core* channel) noexcept {
    const element_operations& elements = *channel->elements;
    for (std::size_t offset = 0; elements.destroy != nullptr && offset < channel->count; ++offset) {
        elements.destroy(slot_at(*channel, offset));
    }
    if (is_overaligned(elements)) {
        ::operator delete(channel, std::align_val_t{elements.alignment});
    } else {
        ::operator delete(channel);
    }
}

constexpr activity reason_for(const channel_core* channel, direction way) noexcept {
    if (channel == nullptr) return way == direction::send ? activity::chan_send_nil : activity::chan_receive_nil;
    return way == direction::send ? activity::chan_send : activity::chan_receive;
}

[[gnu::noinline]] wait_outcome transfer_in_general(channel_core* channel, direction way, void* value) {
    return channel_operation(channel, way, value).run();
}

/// A channel_operation with no limits, spelt out because this is the hottest path there is.
template <direction Way>
[[gnu::always_inline]] inline wait_outcome transfer(channel_core* channel, void* value) {
    if (channel != nullptr) [[likely]] {
        constexpr activity reason = Way == direction::send ? activity::chan_send : activity::chan_receive;
        section inside(section::entry::may_switch);
        wait_node node;
        {
            locked_channel locked(inside, *channel);
            const wait_outcome outcome = locked.attempt(Way, value);
            if (outcome != wait_outcome::pending) return outcome;
            push_back(waiters_for(*channel, Way), prepare_node(node, begin_wait(inside, reason), value, false));
        }
        park(inside, inside.self(), reason);
        if (node.outcome != wait_outcome::retry) [[likely]]
            return node.outcome;
    }
    return transfer_in_general(channel, Way, value);
}

template <direction Way>
[[gnu::always_inline]] inline wait_outcome try_transfer(channel_core* channel, void* value) {
    if (channel == nullptr) return wait_outcome::pending;
    section inside;
    if ((look_at(inside, *channel) & channel_state::ready_for(Way)) == 0) return wait_outcome::pending;
    return locked_channel(inside, *channel).attempt(Way, value);
}

bool is_timed(const channel_core& channel) noexcept {
    return (channel.lock.bits.load(std::memory_order_relaxed) & channel_state::timed) != 0;
}

}  // namespace

void claimed_waiters::wake_chain(section& inside, goroutine& first) noexcept {
    for (goroutine* each = &first; each != nullptr;) wake(inside, *std::exchange(each, each->next));
}

channel_core::channel_core(const element_operations& operations, dispose_function disposer) noexcept
    : elements(&operations), dispose(disposer), home(current_bubble()) {}

channel_core* make_channel(const element_operations& elements, std::size_t capacity) {
    constexpr std::size_t address_space = std::size_t{1} << 47;
    if (elements.size != 0 && capacity > address_space / elements.size) {
        throw std::length_error("gort::chan: no memory could hold a capacity of " + std::to_string(capacity));
    }
    const std::size_t header = (sizeof(channel_core) + elements.alignment - 1) & ~(elements.alignment - 1);
    const std::size_t size = header + std::max<std::size_t>(capacity * elements.size, 1);
    void* memory =
        is_overaligned(elements) ? ::operator new(size, std::align_val_t{elements.alignment}) : ::operator new(size);
    auto* channel = ::new (memory) channel_core(elements, dispose_of_channel);
    channel->capacity = capacity;
    channel->slots = static_cast<std::byte*>(memory) + header;
    channel->lock.bits.store(channel_state::of(*channel, 0), std::memory_order_relaxed);
    return channel;
}

void retain(channel_core& channel) noexcept {
    const section inside(section::entry::at_once);
    fetch_add(channel.references, std::uint32_t{1}, inside.mode());
}

void release(channel_core& channel) noexcept {
    // Acquire pairs with the release of whoever dropped the last other reference.
    if (channel.references.load(std::memory_order_acquire) != 1) {
        section inside(section::entry::at_once);
        if (!drop_reference(inside, channel)) return;
    }
    channel.dispose(&channel);
}

void channel_send(channel_core* channel, void* value) {
    if (transfer<direction::send>(channel, value) == wait_outcome::closed) [[unlikely]]
        throw_send_on_closed_channel();
}

void channel_receive(channel_core* channel, void* optional) {
    transfer<direction::receive>(channel, optional);
}

bool channel_try_send(channel_core* channel, void* value) {
    const wait_outcome outcome = try_transfer<direction::send>(channel, value);
    if (outcome == wait_outcome::closed) throw_send_on_closed_channel();
    return outcome == wait_outcome::completed;
}

void channel_try_receive(channel_core* channel, void* optional) {
    try_transfer<direction::receive>(channel, optional);
}

void channel_close(channel_core* channel) {
    if (channel == nullptr) throw closed_channel("close of nil channel");
    {
        section inside;
        goroutine_list woken;
        const bool was_open = locked_channel(inside, *channel).close(woken);
        wake_all(inside, woken);
        if (was_open) return;
    }
    throw closed_channel("close of closed channel");
}

bool channel_is_drained(channel_core* channel) noexcept {
    if (channel == nullptr) return false;
    const section inside;
    return (read_unlocked(channel->lock) & (wait_queue::closed | channel_state::receivable)) == wait_queue::closed;
}

std::size_t channel_size(channel_core* channel) noexcept {
    if (channel == nullptr || is_timed(*channel)) return 0;
    const section inside;
    const runtime_lock guard(channel->lock, inside.mode());
    return channel->count;
}

std::size_t channel_capacity(const channel_core* channel) noexcept {
    return channel == nullptr || is_timed(*channel) ? 0 : channel->capacity;
}

void throw_send_on_closed_channel() {
    throw closed_channel("send on closed channel");
}

void throw_negative_capacity(long long capacity) {
    throw std::invalid_argument("gort::chan: the capacity is negative: " + std::to_string(capacity));
}

channel_operation::channel_operation(channel_core* channel, direction way, void* value, wait_limits limits) noexcept
    : wait_operation(reason_for(channel, way), limits), way_(way), channel_(channel) {
    node_.value = value;
}

wait_outcome channel_operation::attempt(section& inside, goroutine* self) {
    if (channel_ == nullptr) return wait_outcome::pending;
    locked_channel locked(inside, *channel_);
    const wait_outcome outcome = locked.attempt(way_, node_.value);
    if (outcome == wait_outcome::pending && self != nullptr) {
        push_back(waiters_for(*channel_, way_), prepare_node(node_, *self, node_.value, is_limited()));
    }
    return outcome;
}

void channel_operation::withdraw(section& inside, const wait_node* winner) noexcept {
    if (channel_ == nullptr || winner == &node_) return;
    const locked_channel locked(inside, *channel_);
    unlink(waiters_for(*channel_, way_), node_);
}

}  // namespace gort::detail
