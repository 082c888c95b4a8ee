// leak_check.hpp: finds the goroutines that a test leaves behind.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include <gort/detail/duration.hpp>

namespace gort::testing {

/// Remembers which goroutines there are, so that it can tell which have been added.
class [[nodiscard]] leak_check {
public:
    leak_check();

    /// Empty if every goroutine that has been started since, the caller aside, ends within `patience`. Otherwise
    /// the rest of them, as `debug::dump()` shows them. Parks meanwhile.
    template <class Rep, class Period>
    [[nodiscard]] std::string report(std::chrono::duration<Rep, Period> patience) const {
        return report_after(detail::to_nanoseconds(patience));
    }
    [[nodiscard]] std::string report() const { return report(std::chrono::seconds(1)); }

private:
    std::string report_after(detail::nanoseconds patience) const;

    std::vector<std::uint64_t> earlier_;  ///< In order.
};

}  // namespace gort::testing
