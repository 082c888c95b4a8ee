// Fuzzes read_line against a split of the whole input. The first three bytes choose the sizes, and every other read
// times out.

#include <gort/io.hpp>

#include "fuzz/fuzz.hpp"

namespace {

struct faltering_reader {
    std::size_t read(std::span<char> buffer, gort::error_out error = {}) {
        falters = !falters;
        error.report(falters ? std::make_error_code(std::errc::timed_out) : std::error_code(), "read");
        const std::size_t count = falters ? 0 : text.copy(buffer.data(), std::min(buffer.size(), piece));
        text.remove_prefix(count);
        return count;
    }
    std::string_view text;
    std::size_t piece;
    bool falters = false;
};

}  // namespace

void fuzz_one(std::string_view input) {
    if (input.size() < 3) return;
    const auto setting = [&](std::size_t index) -> std::size_t {
        return static_cast<unsigned char>(input[index]) % 32;
    };
    const std::size_t max = setting(0);
    std::string_view text = input.substr(3);
    gort::buffered_reader lines(faltering_reader{text, setting(1) + 1}, setting(2));
    std::error_code error;
    const auto next = [&] {
        for (;;) {
            auto line = lines.read_line(max, error);
            if (error != std::errc::timed_out) return line;
        }
    };
    while (!text.empty()) {
        const std::size_t newline = text.find('\n');
        std::string_view expected = text.substr(0, newline);
        text.remove_prefix(std::min(expected.size() + 1, text.size()));
        if (newline != std::string_view::npos && expected.ends_with('\r')) expected.remove_suffix(1);
        const auto line = next();
        require(expected.size() > max ? error == std::errc::message_size : line == expected, "each line is as written");
    }
    require(!next() && !error, "the end is clean");
}
