// debugger_notes.hpp: tells tools/gort-gdb.py where things are, so that it needs no debug information about gort.
#pragma once

namespace gort::detail {

/// Fills in the symbol `gort_debugger_notes`, with lines of the form "name=value".
void write_debugger_notes() noexcept;

}  // namespace gort::detail
