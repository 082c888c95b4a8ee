// tools.hpp: programs that a test uses if the machine has them.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "support/program.hpp"
#include "support/scale.hpp"
#include "support/temporary_directory.hpp"

namespace gort::test {

/// Never under a sanitizer: what such a tool checks is the same in every build.
inline bool has_tool(const std::string& name) {
    return !under_sanitizer && run_command("sh", {.arguments = {"-c", R"(command -v "$0")", name}}).exit_code == 0;
}

/// `go tool pprof ARGUMENTS`. Go compiles the tool the first time, and is slow to find it again, so it is asked once.
inline run_result run_pprof(std::vector<std::string> arguments) {
    static const run_result found = run_command("go", {.arguments = {"tool", "-n", "pprof"},
                                                       .environment = {"GOTOOLCHAIN=local"},
                                                       .timeout = std::chrono::seconds(55)});
    if (found.exit_code != 0) return found;
    const temporary_directory copies;
    return run_command(found.out.substr(0, found.out.find('\n')),
                       {.arguments = std::move(arguments), .environment = {"PPROF_TMPDIR=" + copies.path().string()}});
}

}  // namespace gort::test
