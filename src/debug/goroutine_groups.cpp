// goroutine_groups.cpp: a snapshot as data, with the goroutines that are alike counted together.
#include <algorithm>
#include <map>
#include <tuple>

#include <gort/debug.hpp>

#include "debug/frames.hpp"
#include "debug/snapshot.hpp"

namespace gort::debug {

using namespace detail;

namespace {

frame to_frame(const source_frame& source) noexcept {
    const bool is_in_libc = source.module.find("/libc.so") != std::string_view::npos;
    return {.function = source.function,
            .file = source.file.empty() ? source.module : source.file,
            .line = source.line,
            .is_own = source.owner == code_owner::user && !is_in_libc};
}

goroutine_group empty_group_for(const goroutine_view& member, const shared_trace& trace) {
    goroutine_group group{.status = member.status(), .created_by = to_frame(creator_at(member.creation_site))};
    std::pmr::vector<const source_frame*> frames;
    append_visible_frames(frames, trace.addresses);
    for (const source_frame* each : frames) group.stack.push_back(to_frame(*each));
    return group;
}

}  // namespace

std::vector<goroutine_group> goroutine_groups() {
    const snapshot all;
    std::vector<goroutine_group> groups;
    std::map<std::tuple<std::uint32_t, std::uintptr_t, std::string_view>, std::size_t> places;
    for (const goroutine_view& each : all.goroutines()) {
        if (each.plain_thread != 0) continue;
        const auto [place, is_new] = places.try_emplace({each.trace, each.creation_site, each.status()}, groups.size());
        if (is_new) groups.push_back(empty_group_for(each, all.traces()[each.trace]));
        goroutine_group& group = groups[place->second];
        ++group.count;
        group.longest_wait = std::max(group.longest_wait, std::chrono::seconds(each.seconds_waited));
        if (!each.name.empty()) group.names.emplace_back(each.name);
    }
    std::ranges::sort(groups, std::greater{}, &goroutine_group::count);
    return groups;
}

}  // namespace gort::debug
