#include "os/environment.hpp"

#include <array>
#include <cstdlib>
#include <type_traits>
#include <utility>

#include "os/text.hpp"

namespace gort::detail {
namespace {

constexpr auto traceback_names = std::to_array<std::pair<std::string_view, traceback_level>>({
    {"none", traceback_level::none},
    {"all", traceback_level::all},
    {"system", traceback_level::system},
    {"crash", traceback_level::crash},
    {"0", traceback_level::none},
    {"1", traceback_level::all},
    {"2", traceback_level::system},
});

constexpr auto debug_switches = std::to_array<std::pair<std::string_view, bool environment::*>>({
    {"scheddetail", &environment::scheddetail},
    {"asyncpreemptoff", &environment::async_preempt_off},
    {"guardregions", &environment::guard_regions},
    {"containermaxprocs", &environment::container_max_procs},
    {"updatemaxprocs", &environment::update_max_procs},
});

void apply_debug_setting(environment& settings, std::string_view key, std::string_view value) noexcept {
    if (equals_in_any_case(key, "randomsched")) {
        if (const auto seed = parse_decimal<std::uint64_t>(value)) settings.random_sched_seed = seed;
        return;
    }
    const auto number = parse_decimal<int>(value);
    if (!number) return;
    if (equals_in_any_case(key, "schedtrace")) settings.schedtrace_milliseconds = std::max(*number, 0);
    for (const auto& [name, member] : debug_switches) {
        if (equals_in_any_case(key, name)) settings.*member = *number != 0;
    }
}

std::string_view environment_variable(const char* name) noexcept {
    const char* value = std::getenv(name);
    return value != nullptr ? value : "";
}

}  // namespace

std::optional<int> parse_max_procs(std::string_view text) noexcept {
    const auto count = parse_decimal<std::int32_t>(text);
    return count > 0 ? count : std::nullopt;
}

traceback_level parse_traceback(std::string_view text) noexcept {
    for (const auto& [name, level] : traceback_names) {
        if (equals_in_any_case(trim_space(text), name)) return level;
    }
    return traceback_level::single;
}

environment parse_environment(std::string_view gomaxprocs, std::string_view gotraceback,
                              std::string_view godebug) noexcept {
    environment settings{.max_procs = parse_max_procs(gomaxprocs), .traceback = parse_traceback(gotraceback)};
    while (!godebug.empty()) {
        std::string_view setting = take_field(godebug, ',');
        const std::string_view key = trim_space(take_field(setting, '='));
        apply_debug_setting(settings, key, setting);
    }
    return settings;
}

const environment& process_environment() noexcept {
    static_assert(std::is_trivially_destructible_v<environment>);
    static const environment settings = parse_environment(
        environment_variable("GOMAXPROCS"), environment_variable("GOTRACEBACK"), environment_variable("GODEBUG"));
    return settings;
}

}  // namespace gort::detail
