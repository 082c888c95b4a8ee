// debug_live.cpp: /debug/gort, and the JSON that it polls. The server keeps no history; the page does.
//
// Invariant: an answer's size does not grow with the number of goroutines.
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <concepts>
#include <set>
#include <span>

#include <gort/debug.hpp>
#include <gort/detail/json.hpp>

#include "http/debug_routes.hpp"
#include "http/syntax.hpp"

namespace gort::detail::debug_routes {

namespace {

constexpr std::size_t most_groups = 200;
constexpr std::size_t most_names = 6;

/// The JSON of one value.
struct json {
    // NOLINTBEGIN(*-explicit-*)
    json(std::integral auto number) : text(std::to_string(number)) {}
    json(std::string_view words) : text(to_json(words)) {}
    json(std::initializer_list<std::pair<std::string_view, json>> members) {
        for (const auto& [name, value] : members) add(to_json(name) + ":" + value.text);
        text = "{" + text + "}";
    }
    // NOLINTEND(*-explicit-*)

    template <class Range, class Convert = std::identity>
    static json array(const Range& items, Convert convert = {}) {
        json list;
        for (const auto& each : items) list.add(json(convert(each)).text);
        list.text = "[" + list.text + "]";
        return list;
    }

    std::string text;

private:
    json() = default;
    void add(const std::string& item) { text.append(text.empty() ? "" : ",").append(item); }
};

std::int64_t microseconds_in(std::chrono::nanoseconds length) {
    return std::chrono::duration_cast<std::chrono::microseconds>(length).count();
}

json describe_processor(const debug::processor_statistics& each) {
    return {{"queued", each.queued}, {"timers", each.timers}, {"busy", microseconds_in(each.busy_time)}};
}

json describe_scheduler() {
    const debug::statistics now = debug::stats();
    return {{"program", std::string_view(program_invocation_short_name)},
            {"pid", getpid()},
            {"time", microseconds_in(std::chrono::steady_clock::now().time_since_epoch())},
            {"goroutines", now.goroutines},
            {"runnable", now.runnable},
            {"global_queue", now.global_queue},
            {"threads", now.threads},
            {"idle_threads", now.idle_threads},
            {"preempted_threads", now.preempted_threads},
            {"stack_bytes", now.stack_bytes},
            {"started", now.goroutines_started},
            {"switches", now.switches},
            {"steals", now.steals},
            {"handoffs", now.handoffs},
            {"preemptions", now.preemptions},
            {"delays", json::array(now.scheduling_delay.counts)},
            {"processors", json::array(now.processors, describe_processor)}};
}

json describe_frame(const debug::frame& each) {
    return {{"function", each.function}, {"file", each.file}, {"line", each.line}, {"own", each.is_own}};
}

json describe_group(const debug::goroutine_group& group) {
    std::set<std::string_view> names;
    for (const std::string& each : group.names) {
        if (names.insert(each).second && names.size() > most_names) names.erase(std::prev(names.end()));
    }
    const auto is_shown = [&](std::string_view name) { return names.contains(name); };
    return {{"count", group.count},
            {"status", group.status},
            {"waited", group.longest_wait.count()},
            {"names", json::array(names)},
            {"more_names", !std::ranges::all_of(group.names, is_shown)},
            {"stack", json::array(group.stack, describe_frame)},
            {"creator", describe_frame(group.created_by)}};
}

/// Keeps the whole group if its status or a frame holds `wanted`, and otherwise the members whose names do.
void narrow(debug::goroutine_group& group, std::string_view wanted) {
    const auto holds = [&](std::string_view text) {
        return !std::ranges::search(text, wanted, {}, http_syntax::to_lower, http_syntax::to_lower).empty();
    };
    const auto is_there = [&](const debug::frame& each) {
        return holds(each.function) || holds(std::string(each.file) + ":" + std::to_string(each.line));
    };
    if (wanted.empty() || holds(group.status) || is_there(group.created_by)) return;
    if (std::ranges::any_of(group.stack, is_there)) return;
    std::erase_if(group.names, [&](const std::string& name) { return !holds(name); });
    group.count = group.names.size();
}

json describe_goroutines(std::string_view filter) {
    std::vector<debug::goroutine_group> groups = debug::goroutine_groups();
    std::size_t total = 0;
    std::size_t matching = 0;
    for (debug::goroutine_group& each : groups) {
        total += each.count;
        narrow(each, filter);
        matching += each.count;
    }
    std::erase_if(groups, [](const debug::goroutine_group& each) { return each.count == 0; });
    std::ranges::sort(groups, std::greater{}, &debug::goroutine_group::count);
    return {{"total", total},
            {"matching", matching},
            {"stacks", groups.size()},
            {"groups", json::array(std::span(groups).first(std::min(groups.size(), most_groups)), describe_group)}};
}

}  // namespace

void serve_live_page(const http::request& request, http::response& response) {
    const std::string data = parameter(request, "data");
    if (data.empty()) {
        response.header("Content-Type", html);
        response.header("Content-Security-Policy",
                        "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; "
                        "connect-src 'self'; img-src data:");
        response.write(live_page);
        return;
    }
    if (data != "scheduler" && data != "goroutines") {
        throw refusal(http_syntax::bad_request, "data has to be scheduler or goroutines, not " + to_json(data));
    }
    response.header("Content-Type", "application/json");
    response.write(
        (data == "scheduler" ? describe_scheduler() : describe_goroutines(parameter(request, "filter"))).text);
}

}  // namespace gort::detail::debug_routes
