#include "debug/stack_tally.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

namespace gort::detail {

namespace {

constexpr std::size_t longest_search = 64;

/// Only its name is of use, which is what a profile shows.
void stacks_past_the_limit() {
    asm volatile("nop");  // Keeps a linker from folding it into another empty function.
}

std::uint64_t hash_of(std::span<const std::uintptr_t> stack, std::string_view name) noexcept {
    constexpr std::hash<std::string_view> hash;
    return (hash({reinterpret_cast<const char*>(stack.data()), stack.size_bytes()}) + 3 * hash(name)) | 1;
}

}  // namespace

stack_tally::entry& stack_tally::find(std::span<const std::uintptr_t> stack, std::string_view name) noexcept {
    const std::uint64_t hash = hash_of(stack, name);
    for (std::size_t step = 0; step < longest_search; ++step) {
        entry& candidate = entries_[(hash / 2 + step) & (entries_.size() - 1)];
        std::uint64_t present = candidate.hash.load(std::memory_order_relaxed);
        if (present == 0) {
            const std::size_t size = stack.size() + (name.size() + sizeof(std::uintptr_t) - 1) / sizeof(std::uintptr_t);
            const std::size_t start = words_used_.fetch_add(size, std::memory_order_relaxed);
            if (start + size > words_.size()) break;
            if (candidate.hash.compare_exchange_strong(present, hash, std::memory_order_relaxed)) {
                std::uintptr_t* words = words_.data() + start;
                std::ranges::copy(name, reinterpret_cast<char*>(std::ranges::copy(stack, words).out));
                candidate.depth = static_cast<std::uint32_t>(stack.size());
                candidate.name_size = static_cast<std::uint32_t>(name.size());
                candidate.words.store(words, std::memory_order_release);
                return candidate;
            }
        }
        if (present == hash) return candidate;
    }
    return overflow_;
}

void stack_tally::add(std::span<const std::uintptr_t> stack, std::string_view name, double count,
                      nanoseconds time) noexcept {
    entry& found = find(stack, name);
    found.time.fetch_add(time, std::memory_order_relaxed);
    found.count.fetch_add(count, std::memory_order_relaxed);
}

std::vector<debug::profile::sample> stack_tally::samples() const {
    std::vector<debug::profile::sample> all;
    const auto append = [&](const entry& each, std::span<const std::uintptr_t> stack, std::string_view name) {
        const std::int64_t count = std::llround(each.count.load(std::memory_order_relaxed));
        if (count == 0) return;
        all.push_back({.stack = {stack.begin(), stack.end()},
                       .goroutine_name = std::string(name),
                       .count = count,
                       .time = std::chrono::nanoseconds(each.time.load(std::memory_order_relaxed))});
    };
    for (const entry& each : entries_) {
        const std::uintptr_t* words = each.words.load(std::memory_order_acquire);
        if (words == nullptr) continue;
        append(each, {words, each.depth}, {reinterpret_cast<const char*>(words + each.depth), each.name_size});
    }
    const auto marker = reinterpret_cast<std::uintptr_t>(&stacks_past_the_limit);
    append(overflow_, {&marker, 1}, {});
    return all;
}

}  // namespace gort::detail
