// syntax.hpp: the small pieces of HTTP's grammar (RFC 9110, section 5.6), and the status codes that the server uses.
#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace gort::detail::http_syntax {

inline constexpr std::string_view line_end = "\r\n";
inline constexpr std::string_view after_scheme = "://";

enum status : int {
    none = 0,
    switching_protocols = 101,
    ok = 200,
    no_content = 204,
    moved_permanently = 301,
    not_modified = 304,
    bad_request = 400,
    not_found = 404,
    request_timeout = 408,
    content_too_large = 413,
    expectation_failed = 417,
    head_too_large = 431,
    internal_error = 500,
    not_implemented = 501,
    version_not_supported = 505,
};

/// Letters, digits and the given marks.
class character_set {
public:
    consteval explicit character_set(std::string_view marks) {
        for (char digit = '0'; digit <= '9'; ++digit) add(digit);
        for (char letter = 'a'; letter <= 'z'; ++letter) add(letter);
        for (char letter = 'A'; letter <= 'Z'; ++letter) add(letter);
        for (const char mark : marks) add(mark);
    }

    constexpr bool has(char each) const noexcept { return members_[static_cast<unsigned char>(each)]; }
    constexpr bool covers(std::string_view text) const noexcept {
        return std::ranges::all_of(text, [this](char each) { return has(each); });
    }

private:
    constexpr void add(char each) { members_[static_cast<unsigned char>(each)] = true; }

    std::array<bool, 256> members_{};
};

inline constexpr character_set token_characters("!#$%&'*+-.^_`|~");
inline constexpr character_set scheme_characters("+-.");
inline constexpr character_set host_characters("!$%&'()*+,-.:;=[]_~");

/// A tab is not one.
constexpr bool is_control(char each) noexcept {
    return (static_cast<unsigned char>(each) < ' ' && each != '\t') || each == '\x7f';
}

constexpr char to_lower(char each) noexcept {
    return each >= 'A' && each <= 'Z' ? static_cast<char>(each - 'A' + 'a') : each;
}

constexpr bool equal_in_any_case(std::string_view left, std::string_view right) noexcept {
    return std::ranges::equal(left, right, {}, to_lower, to_lower);
}

constexpr std::string_view trim(std::string_view text) noexcept {
    text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
    return text.substr(0, text.find_last_not_of(" \t") + 1);
}

/// Whether a list with commas has `token` in it.
constexpr bool lists(std::string_view list, std::string_view token) noexcept {
    while (true) {
        const std::size_t comma = list.find(',');
        if (equal_in_any_case(trim(list.substr(0, comma)), token)) return true;
        if (comma == std::string_view::npos) return false;
        list.remove_prefix(comma + 1);
    }
}

/// Digits only, and nothing if they overflow.
inline std::optional<std::uint64_t> parse_number(std::string_view digits, int base = 10) noexcept {
    std::uint64_t value = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value, base);
    if (error != std::errc{} || end != digits.data() + digits.size()) return std::nullopt;
    return value;
}

inline void append_number(std::string& text, std::uint64_t value, int base = 10) {
    std::array<char, 20> digits;  // NOLINT(*-member-init): 2^64 has 20.
    const char* end = std::to_chars(digits.data(), digits.data() + digits.size(), value, base).ptr;
    text.append(digits.data(), static_cast<std::size_t>(end - digits.data()));
}

/// "Not Found" for 404; empty for a code that has none.
std::string_view reason_phrase(int code) noexcept;

/// The Content-Type of a body that starts so.
std::string_view guess_content_type(std::string_view start) noexcept;

}  // namespace gort::detail::http_syntax
