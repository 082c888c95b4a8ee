// trace_log.hpp: the scheduler's events in memory, from when a trace starts until it stops or is full.
//
// Events go into lanes, each of which has one writer at a time: one for each P, one under the roster's lock, and one
// under a lock of its own for sections that hold no P. A lane takes the log's memory a chunk at a time.
//
// Invariant: no writer touches a log once its `trace_capture` has been destroyed.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include <gort/detail/wait.hpp>

#include "debug/mapped_array.hpp"
#include "os/clock.hpp"

namespace gort::detail {

enum class event_kind : std::uint8_t {
    none,
    found,    ///< A goroutine was on the thread when the trace began. Otherwise as `running`.
    running,  ///< `value` is its creation site, and `detail` the size of its name, which follows the event.
    parked,   ///< `detail` is the reason.
    yielded,
    overran,
    ended,
    stopped,  ///< In one of those four ways, but it is not known which.
    spawned,
    readied,
    stole,  ///< `value` goroutines from the P `subject`.
    handed_off,
    preempted,
    resumed,
};

struct trace_event {
    static constexpr std::uint16_t no_processor = UINT16_MAX;
    static constexpr std::size_t longest_name = UINT8_MAX;

    static constexpr std::size_t slots_for(std::size_t name_size) noexcept {
        return 1 + (name_size + sizeof(trace_event) - 1) / sizeof(trace_event);
    }
    /// Only in the log.
    std::string_view name() const noexcept {
        const bool has_one = kind == event_kind::found || kind == event_kind::running;
        return {reinterpret_cast<const char*>(this + 1), has_one ? detail : std::size_t{0}};
    }

    nanoseconds time;
    std::uint64_t subject;  ///< A goroutine's id.
    std::uintptr_t value;
    pid_t thread;
    std::uint16_t processor;
    event_kind kind;
    std::uint8_t detail;
};

static_assert(sizeof(trace_event) == 32);

class trace_log {
public:
    static constexpr std::size_t chunk_slots = 256;

    explicit trace_log(std::size_t bytes);

    /// Empty once there are no more, which ends the log for every lane.
    std::span<trace_event> take_chunk(nanoseconds now) noexcept;
    bool is_full() const noexcept { return end_.load(std::memory_order_relaxed) != never; }
    /// Only the first end counts.
    void end_at(nanoseconds time) noexcept;

    // Once the capture is over.

    std::vector<const trace_event*> events_in_order() const;
    nanoseconds end() const noexcept { return end_.load(std::memory_order_relaxed); }

    nanoseconds start = 0;
    std::uint64_t dropped = 0;

private:
    mapped_array<trace_event> slots_;
    std::atomic<nanoseconds> end_{never};
    alignas(64) std::atomic<std::size_t> slots_taken_{0};
};

/// Fills a log for a scope. One may exist at a time.
class trace_capture {
public:
    explicit trace_capture(trace_log& log) noexcept;
    ~trace_capture();
    trace_capture(const trace_capture&) = delete;
    trace_capture& operator=(const trace_capture&) = delete;

private:
    trace_log& log_;
};

}  // namespace gort::detail
