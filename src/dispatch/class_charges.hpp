// class_charges.hpp: charges a work class for the time of a P that serves it. policy/service_meter.hpp says which time.
//
// Callers check `class_table::is_in_use` first, unless a function says otherwise.
#pragma once

#include <optional>

#include "runtime/runtime.hpp"

namespace gort::detail {

/// For whoever owns the P.
void charge_served_class(processor& own, nanoseconds now) noexcept;
/// For the P's thread, which may call it often. Now and then it settles that thread's waits first.
void settle_with_served_class(processor& own, nanoseconds now) noexcept;
/// For the monitor, since the thread of a P that does not switch does neither.
void charge_for_stalled(processor& stalled, nanoseconds now) noexcept;

/// Of the calling thread. The kernel tends to switch threads at this call, so no lock should be held.
service_meter::reading read_own_usage() noexcept;
/// The same for a thread that is about to give its P up. It needs no check, and is empty if nothing is to be settled.
std::optional<service_meter::reading> read_usage_to_settle(const thread_record& own) noexcept;

/// These are made under the dispatcher's lock, as a P changes hands.
void begin_service(processor& granted, thread_record& thread) noexcept;
void end_service(processor& vacated, const service_meter::reading& of_its_thread) noexcept;

}  // namespace gort::detail
