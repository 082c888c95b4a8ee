// leak_check.hpp: finds the goroutines that a test leaves behind.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

namespace gort::testing {

/// Remembers which goroutines there are, so that it can tell which have been added.
class [[nodiscard]] leak_check {
public:
    leak_check();

    /// Empty if every goroutine that has been started since, the caller aside, ends within `patience`. Otherwise
    /// the rest of them, as `debug::dump()` shows them. Parks meanwhile.
    [[nodiscard]] std::string report(std::chrono::milliseconds patience = std::chrono::seconds(1)) const;

private:
    std::vector<std::uint64_t> earlier_;  ///< In order.
};

}  // namespace gort::testing
