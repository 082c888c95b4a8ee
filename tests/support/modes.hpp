// modes.hpp: the frame of a test program that does one of several things, as its first argument says.
#pragma once

#include <unistd.h>

#include <cstdio>
#include <initializer_list>
#include <string_view>

namespace gort::test {

/// Ends the program at once, with status 1, unless `holds`.
inline void require(bool holds, const char* what) {
    if (holds) return;
    dprintf(STDERR_FILENO, "not so: %s\n", what);
    _exit(1);
}

/// The status of a program that cannot set up its scene. Its test is then skipped.
inline constexpr int not_possible_here = 77;

inline void needs(bool is_there, const char* what) {
    if (is_there) return;
    dprintf(STDERR_FILENO, "this machine does not allow %s\n", what);
    _exit(not_possible_here);
}

struct mode {
    std::string_view name;
    void (*run)();
};

inline void run_mode(std::string_view chosen, std::initializer_list<mode> modes) {
    for (const mode& each : modes) {
        if (each.name == chosen) return each.run();
    }
    require(false, "the argument names a mode");
}

}  // namespace gort::test
