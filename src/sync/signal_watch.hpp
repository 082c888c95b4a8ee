// signal_watch.hpp: what the rest of the runtime may ask about gort::signal_set.
#pragma once

namespace gort::detail {

/// Whether any set is alive, so that a signal could still wake a goroutine. It takes no lock.
bool is_watching_signals() noexcept;

}  // namespace gort::detail
