// json.cpp: repairs and escapes text for <gort/detail/json.hpp>.
#include <gort/detail/json.hpp>

#include <algorithm>

namespace gort::detail {

namespace {

/// The length of the character that `text` starts with, or 0 if that is ill-formed (RFC 3629, section 4).
std::size_t character_size(std::string_view text) noexcept {
    const auto byte = [&](std::size_t index) { return static_cast<unsigned char>(text[index]); };
    const unsigned char first = byte(0);
    if (first < 0x80) return 1;
    if (first < 0xc2 || first > 0xf4) return 0;
    const std::size_t size = first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
    if (text.size() < size) return 0;
    // These rule out overlong forms, surrogates and what lies past U+10FFFF.
    const int lowest = first == 0xe0 ? 0xa0 : first == 0xf0 ? 0x90 : 0x80;
    const int highest = first == 0xed ? 0x9f : first == 0xf4 ? 0x8f : 0xbf;
    const auto continues = [](char each) { return (each & 0xc0) == 0x80; };
    return byte(1) >= lowest && byte(1) <= highest && std::ranges::all_of(text.substr(1, size - 1), continues) ? size
                                                                                                               : 0;
}

}  // namespace

std::string to_valid_utf8(std::string_view text) {
    std::string valid;
    while (!text.empty()) {
        const std::size_t size = character_size(text);
        valid += size != 0 ? text.substr(0, size) : "\xef\xbf\xbd";
        text.remove_prefix(std::max<std::size_t>(size, 1));
    }
    return valid;
}

std::string to_json(std::string_view text) {
    std::string quoted = "\"";
    for (const char each : to_valid_utf8(text)) {
        if (const auto code = static_cast<unsigned char>(each); code < ' ') {
            quoted.append("\\u00").append({"01"[code / 16], "0123456789abcdef"[code % 16]});
            continue;
        }
        if (each == '"' || each == '\\') quoted += '\\';
        quoted += each;
    }
    return quoted += '"';
}

}  // namespace gort::detail
