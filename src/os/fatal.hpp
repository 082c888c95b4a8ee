// fatal.hpp: the runtime's words on stderr.
//
// Invariant: nothing here allocates or takes a lock of stdio, which a preempted or a crashed thread may hold.
#pragma once

#include <string_view>

namespace gort::detail {

/// Prints "fatal error: " and the cause, lets the reporter describe the goroutine, and aborts.
[[noreturn, gnu::cold, gnu::format(printf, 1, 2)]] void fatal(const char* format, ...) noexcept;

/// The first thread to call this has the floor until it ends the process. For any other, it never returns.
void begin_failure() noexcept;
/// Never returns if another thread has the floor. An exit would cut its report short, and hide the failure.
void wait_out_failure() noexcept;

/// Prints up to 1,024 bytes in one write.
[[gnu::format(printf, 1, 2)]] void print_error(const char* format, ...) noexcept;
void write_error(std::string_view text) noexcept;

/// strerror, without translation.
const char* describe_error(int error) noexcept;

/// What prints the goroutine and its stack after the first line of a fatal error.
using fatal_reporter = void (*)() noexcept;
void set_fatal_reporter(fatal_reporter reporter) noexcept;
void run_fatal_reporter() noexcept;

}  // namespace gort::detail
