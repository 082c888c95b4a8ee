// preemption.hpp: stops a thread that computes without a right to, at any instruction.
//
// The whole thread waits inside its signal handler until it is handed a P. Nothing moves, so malloc, locks and
// thread_local stay valid wherever the signal lands.
//
// Rejected: switching stacks in the handler, as Go does. C++ has no safe points, and the next goroutine would enter
// malloc or a lock that the first still holds.
#pragma once

namespace gort::detail {

/// False under GODEBUG=asyncpreemptoff=1. Then a goroutine that has used up its slice gives way at its next gort call.
bool wants_preemption() noexcept;

void install_preemption_handler() noexcept;

}  // namespace gort::detail
