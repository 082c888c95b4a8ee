// Fuzzes GOMAXPROCS, GOTRACEBACK and GODEBUG, each given the whole input.

#include <cctype>
#include <string>

#include "fuzz/fuzz.hpp"
#include "os/environment.hpp"

void fuzz_one(std::string_view input) {
    const auto settings = gort::detail::parse_environment(input, input, input);
    require(settings.max_procs.value_or(1) > 0, "GOMAXPROCS is positive");
    require(settings.schedtrace_milliseconds >= 0, "schedtrace is not negative");

    std::string untidy = " ";
    for (const unsigned char letter : input) untidy += static_cast<char>(std::toupper(letter));
    untidy += "\r\n";
    require(gort::detail::parse_environment(untidy, untidy, untidy) == settings, "case and space do not matter");
}
