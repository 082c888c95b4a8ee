// descriptors.hpp: counts what a leak of sockets, pipes or files would add to.
#pragma once

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <string>
#include <system_error>

namespace gort::test {

/// Leaves out the files of /proc and /sys, which the monitor may have open for a moment at any time.
inline std::ptrdiff_t count_descriptors() {
    return std::ranges::count_if(std::filesystem::directory_iterator("/proc/self/fd"), [](const auto& entry) {
        std::error_code closed_meanwhile;
        const std::string target = std::filesystem::read_symlink(entry, closed_meanwhile);
        return !closed_meanwhile && !target.starts_with("/proc/") && !target.starts_with("/sys/");
    });
}

}  // namespace gort::test
