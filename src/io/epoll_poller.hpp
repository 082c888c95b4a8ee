// epoll_poller.hpp: the process's one epoll set, through which the scheduler learns of ready descriptors.
//
// A descriptor joins when a call on it first has to wait, edge-triggered, and asks about writing only once a write
// has had to. So a short connection costs no epoll_ctl, and a socket that never fills up no event for each send.
#pragma once

#include <cstddef>
#include <system_error>

#include <gort/detail/io_operation.hpp>

namespace gort::detail {

/// Creates the set and starts the runtime, once that has succeeded. It also lifts the soft limit on descriptors.
std::error_code start_poller() noexcept;

// These are for a user of the descriptor, outside any section.

bool is_watched(const descriptor& record, io_lane lane) noexcept;
/// From now on the lane hears of events, and of the present state if that is ready.
std::error_code watch(descriptor_ref ref, io_lane lane) noexcept;
void stop_watching(descriptor_ref ref) noexcept;

/// How many descriptors the poller watches. Those who wait for one are in `activity::io_wait`.
std::size_t watched_descriptor_count() noexcept;

}  // namespace gort::detail
