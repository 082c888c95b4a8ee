// failure_report.hpp: the stacks that follow a fatal error or SIGQUIT.
#pragma once

namespace gort::detail {

/// Makes the fatal error that is about to be raised show every goroutine, unless GOTRACEBACK is `none`.
void widen_failure_report() noexcept;

/// Has SIGQUIT print every goroutine and end the process, unless the program handles or ignores it.
void take_quit_signal() noexcept;

}  // namespace gort::detail
