// memory.hpp: how much memory this process uses, and how many goroutines the rest has room for.
#pragma once

#include <sys/resource.h>

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string>

namespace demo {

inline constexpr std::int64_t kibibyte = 1024;

/// The number after the word `key` in a file of the kernel's, or with no key, the number that it starts with.
inline std::optional<std::int64_t> read_number(const std::filesystem::path& file, const std::string& key = {}) {
    std::ifstream in(file);
    for (std::string word; word != key && in >> word;) {
    }
    std::int64_t number = 0;
    return in >> number ? std::optional(number) : std::nullopt;
}

inline std::int64_t own_bytes(const std::string& key) {
    return read_number("/proc/self/status", key).value_or(0) * kibibyte;
}

/// Resident memory and page tables.
inline std::int64_t memory_in_use() {
    return own_bytes("VmRSS:") + own_bytes("VmPTE:");
}

/// What the machine has available, or less where this process's cgroup or one above it has a limit.
inline std::int64_t memory_left() {
    struct cgroup_version {
        std::string marker, mount, limit, usage, cache;
    };
    const cgroup_version versions[] = {
        {"0::", "/sys/fs/cgroup", "memory.max", "memory.current", "inactive_file"},
        {":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"}};

    std::int64_t left = read_number("/proc/meminfo", "MemAvailable:").value_or(0) * kibibyte;
    std::ifstream memberships("/proc/self/cgroup");
    for (std::string line; std::getline(memberships, line);) {
        for (const auto& [marker, mount, limit, usage, cache] : versions) {
            const std::size_t found = line.find(marker);
            if (found == std::string::npos) continue;
            for (std::filesystem::path group = line.substr(found + marker.size());; group = group.parent_path()) {
                const std::filesystem::path folder = mount / group.relative_path();
                const std::int64_t used =
                    read_number(folder / usage).value_or(0) - read_number(folder / "memory.stat", cache).value_or(0);
                if (const auto most = read_number(folder / limit))
                    left = std::min(left, *most - std::max<std::int64_t>(used, 0));
                if (!group.has_relative_path()) break;
            }
        }
    }
    return left;
}

/// A parked goroutine needs a page of its stack, a share of the page tables and a record, and addresses for all of its
/// stack. Both figures here leave a margin.
inline std::int64_t room_for_goroutines() {
    constexpr std::int64_t memory_for_each = 7 * kibibyte;
    constexpr std::int64_t addresses_for_each = 1024 * kibibyte;
    std::int64_t room = memory_left() / memory_for_each;
    if (rlimit addresses{}; getrlimit(RLIMIT_AS, &addresses) == 0 && addresses.rlim_cur != RLIM_INFINITY) {
        room =
            std::min(room, (static_cast<std::int64_t>(addresses.rlim_cur) - own_bytes("VmSize:")) / addresses_for_each);
    }
    return std::max<std::int64_t>(room, 1);
}

}  // namespace demo
