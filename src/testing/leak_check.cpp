#include <algorithm>

#include <gort/goroutine.hpp>
#include <gort/testing/leak_check.hpp>
#include <gort/time.hpp>

#include "debug/dump.hpp"

namespace gort::testing {

leak_check::leak_check() : earlier_(detail::live_goroutine_ids()) {}

std::string leak_check::report_after(detail::nanoseconds patience) const {
    using namespace std::chrono_literals;
    const auto is_added = [this, caller = id()](std::uint64_t each) {
        return each != caller && !std::ranges::binary_search(earlier_, each);
    };
    // A goroutine can start another and end while the records are being read, so that neither is seen.
    const auto all_have_ended = [&] {
        const std::size_t count = num_goroutines();
        const std::vector<std::uint64_t> live = detail::live_goroutine_ids();
        return live.size() >= count && std::ranges::none_of(live, is_added);
    };
    const auto start = now();
    for (std::chrono::microseconds pause = 100us; !all_have_ended(); pause = std::min(2 * pause, 20'000us)) {
        if (detail::to_nanoseconds(now() - start) >= patience) {
            const detail::snapshot all;
            return detail::dump_formatter(all).describe_all(
                [&](const detail::goroutine_view& view) { return view.plain_thread == 0 && is_added(view.id); });
        }
        sleep_for(pause);
    }
    return {};
}

}  // namespace gort::testing
