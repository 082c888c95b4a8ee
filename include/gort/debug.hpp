// debug.hpp: seeing inside a running program. docs/debugging.md shows these at work.
#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <gort/detail/duration.hpp>

namespace gort::detail {
class cpu_recording;
class trace_recording;
}  // namespace gort::detail

namespace gort::debug {

/// Samples of how long a runnable goroutine waited for its P, the lateness of the timer that woke it included.
/// Each busy P takes up to 5,000 a second, from the back of its queues, to within about 20 microseconds.
struct delay_histogram {
    /// A bucket counts the delays that are under its bound and not under the one before. The last has all the rest too.
    static constexpr std::chrono::microseconds upper_bound(std::size_t bucket) noexcept {
        return std::chrono::microseconds(std::int64_t{1} << bucket);
    }

    std::uint64_t samples() const noexcept;
    /// The bound that this fraction of the samples is under, such as 0.99; zero if there are none.
    std::chrono::microseconds quantile(double fraction) const noexcept;
    /// The samples that were taken since `earlier`.
    delay_histogram operator-(const delay_histogram& earlier) const noexcept;

    std::array<std::uint64_t, 24> counts{};
};

/// One P.
struct processor_statistics {
    bool is_idle = true;
    std::size_t queued = 0;  ///< Runnable goroutines in its queues.
    std::size_t timers = 0;
    std::uint64_t switches = 0;
    std::uint64_t steals = 0;
    /// Spent on goroutines, as opposed to idling or looking for work. Its rate of growth is the P's load.
    std::chrono::nanoseconds busy_time{};
};

/// Counts of events run from the start of the process. The fields are read one by one, while the program runs.
struct statistics {
    std::size_t goroutines = 0;            ///< As `num_goroutines()`.
    std::uint64_t goroutines_started = 0;  ///< Ever.
    std::size_t runnable = 0;              ///< Waiting for a P: queued anywhere, or preempted.
    std::size_t global_queue = 0;          ///< Those of them that no P has taken yet.
    std::size_t threads = 0;               ///< All of the runtime's.
    std::size_t idle_threads = 0;
    std::size_t spinning_threads = 0;   ///< Looking for work.
    std::size_t preempted_threads = 0;  ///< Stopped in the middle of a goroutine.
    std::uint64_t switches = 0;
    std::uint64_t steals = 0;
    std::uint64_t handoffs = 0;  ///< Times that a P left a thread that blocked.
    std::uint64_t preemptions = 0;
    std::size_t stack_bytes = 0;  ///< The address space of stacks in use or kept warm, which bounds their memory.
    std::vector<processor_statistics> processors;  ///< `max_procs()` of them.
    delay_histogram scheduling_delay;
};

/// Never parks, and disturbs no goroutine.
statistics stats();

/// Every goroutine, the caller first, and every plain thread that waits in a gort call, in the layout of Go's
/// `runtime.Stack`. Unlike Go it stops nobody, so the entries are of slightly different moments. Never parks; the
/// first call reads the program's debug information.
std::string dump();

/// A place in the code. The views stay valid until the process ends, and are empty where nothing is known.
struct frame {
    std::string_view function;
    std::string_view file;  ///< Without debug information, the program or library.
    int line = 0;
    bool is_own = false;  ///< Of the program itself, and not of gort, the C++ library or the C library.
};

/// Goroutines that were started at one place, and have the same status and stack.
struct goroutine_group {
    std::size_t count = 0;
    std::string_view status;  ///< As in a dump.
    std::chrono::seconds longest_wait{};
    std::vector<frame> stack;  ///< Innermost first.
    frame created_by;
    std::vector<std::string> names;  ///< One for each member that has a name.
};

/// The largest first. Like `dump` it stops nobody and never parks, but it leaves out plain threads.
std::vector<goroutine_group> goroutine_groups();

/// The function that holds an address of the program's code; empty if there is none.
std::string_view function_at(std::uintptr_t address);

/// What one of the named profiles held at one moment.
struct profile {
    struct sample {
        std::vector<std::uintptr_t> stack;  ///< Innermost first.
        std::string goroutine_name;
        std::int64_t count = 0;
        std::chrono::nanoseconds time{};  ///< Of waiting, in "block" and "mutex".
    };

    /// What has changed since `earlier`. Throws `std::invalid_argument` if that has another name.
    profile operator-(const profile& earlier) const;

    std::string name;
    std::vector<sample> samples;  ///< The largest first.
    std::chrono::system_clock::time_point taken_at;
    std::chrono::nanoseconds duration{};  ///< Of a difference.
};

/// "goroutine", "block", "mutex" or "threadcreate"; any other name throws `std::invalid_argument`. Never parks.
profile take_profile(std::string_view name);

enum class profile_format {
    pprof,  ///< Compressed, with functions and lines, so that `go tool pprof` needs no binary.
    text,   ///< As Go's `debug=1`.
};

/// These park only if `out` does. They throw `std::system_error` if it fails.
void write_profile(const profile& taken, std::ostream& out, profile_format format = profile_format::pprof);
void write_profile(std::string_view name, std::ostream& out, profile_format format = profile_format::pprof);

/// The "block" profile records waits on channels, selects and locks of every kind: all that last this long, and
/// shorter ones in proportion. 1 ns records every wait. Zero or less, as at first, records none.
void set_block_profile_rate(std::chrono::nanoseconds rate) noexcept;
template <class Rep, class Period>
void set_block_profile_rate(std::chrono::duration<Rep, Period> rate) noexcept {
    set_block_profile_rate(std::chrono::nanoseconds(detail::to_nanoseconds(rate)));
}

/// The "mutex" profile records one in this many of the unlocks that others were waiting for, and scales them up.
/// 0, as at first, records none. Returns the old value; a negative one only reads it.
int set_mutex_profile_fraction(int fraction) noexcept;

/// Samples every thread of the process 100 times in each second of its CPU time, and writes pprof's format at the end.
/// It borrows SIGPROF, in a way that fails no system call with EINTR. It starts the runtime.
class [[nodiscard]] cpu_profile {
public:
    /// These throw `std::system_error`: with `std::errc::device_or_resource_busy` if another is recording, or for a
    /// file that cannot be created. `out` has to outlive the recording.
    explicit cpu_profile(const std::string& path);
    explicit cpu_profile(std::ostream& out);
    /// As `stop`, but a failure goes to stderr.
    ~cpu_profile();
    cpu_profile(const cpu_profile&) = delete;
    cpu_profile& operator=(const cpu_profile&) = delete;

    /// Writes the profile, and throws `std::system_error` if that fails. A second call does nothing.
    void stop();

private:
    std::unique_ptr<detail::cpu_recording> recording_;
};

struct trace_options {
    /// The memory for events, which take 32 bytes each. Once it is full, the rest are counted and dropped.
    std::size_t buffer_size = std::size_t{64} << 20;
};

struct trace_summary {
    std::uint64_t recorded = 0;
    std::uint64_t dropped = 0;
};

/// Records what each P runs, and at the end writes it as Chrome's JSON, for Perfetto.
class [[nodiscard]] trace {
public:
    /// These throw as those of `cpu_profile`, and `std::invalid_argument` for a buffer under 64 KiB.
    explicit trace(const std::string& path, trace_options settings = {});
    explicit trace(std::ostream& out, trace_options settings = {});
    /// As `stop`, but a failure goes to stderr.
    ~trace();
    trace(const trace&) = delete;
    trace& operator=(const trace&) = delete;

    /// Writes the trace, and throws `std::system_error` if that fails. A second call does nothing, and returns zeros.
    trace_summary stop();

private:
    std::unique_ptr<detail::trace_recording> recording_;
};

}  // namespace gort::debug
