// text.hpp: takes apart the text of environment variables and kernel files.
//
// Invariant: only read_whole_file allocates, and nothing depends on the locale, so the monitor may use the rest.
#pragma once

#include <algorithm>
#include <charconv>
#include <concepts>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace gort::detail {

/// `text` without the white space around it.
constexpr std::string_view trim_space(std::string_view text) noexcept {
    constexpr std::string_view space = " \t\r\n";
    text.remove_prefix(std::min(text.find_first_not_of(space), text.size()));
    return text.substr(0, text.find_last_not_of(space) + 1);
}

/// Removes the first field and its separator from `text`, and returns the field.
constexpr std::string_view take_field(std::string_view& text, char separator) noexcept {
    const std::string_view field = text.substr(0, text.find(separator));
    text.remove_prefix(std::min(field.size() + 1, text.size()));
    return field;
}

/// Whether `text` is the lower-case ASCII word `lower`, in any letter case.
constexpr bool equals_in_any_case(std::string_view text, std::string_view lower) noexcept {
    return std::ranges::equal(text, lower, {}, [](char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; });
}

/// The decimal number that is all of `text`, white space and a plus sign aside; empty if it is none, or does not fit.
template <std::integral Number>
std::optional<Number> parse_decimal(std::string_view text) noexcept {
    text = trim_space(text);
    if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
    Number number{};
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
    return number;
}

/// Calls `put(character)` to write `text` in quotes, with escapes that keep it on one line and away from the terminal.
template <class Put>
void write_quoted(std::string_view text, Put put) {
    put('"');
    for (std::size_t index = 0; index < text.size(); ++index) {
        const auto byte = static_cast<unsigned char>(text[index]);
        const bool is_utf8_control = index > 0 && text[index - 1] == '\xc2' && byte >= 0x80 && byte < 0xa0;
        const bool begins_one = byte == 0xc2 && index + 1 < text.size() && (text[index + 1] & 0xe0) == 0x80;
        if (byte < ' ' || byte == 0x7f || is_utf8_control || begins_one) {
            constexpr std::string_view digits = "0123456789abcdef";
            for (const char each : {'\\', 'x', digits[byte / 16], digits[byte % 16]}) put(each);
            continue;
        }
        if (byte == '"' || byte == '\\') put('\\');
        put(text[index]);
    }
    put('"');
}

/// Reads a file of /proc or /sys into `buffer`. Empty if it cannot be read or does not fit with a byte to spare.
std::string_view read_short_file(const char* path, std::span<char> buffer) noexcept;

/// All of a file; empty if it cannot be read.
std::string read_whole_file(const std::string& path);

}  // namespace gort::detail
