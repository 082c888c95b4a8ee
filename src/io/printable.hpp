// printable.hpp: a path or an address as the message of an exception shows it.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace gort::detail {

/// `text` cut to a sane length, and with each NUL spelt out, since the message would end there.
inline std::string printable(std::string_view text) {
    constexpr std::size_t longest = 4096;
    std::string shown;
    for (const char each : text.substr(0, longest)) shown += each == '\0' ? "\\0" : std::string_view(&each, 1);
    return text.size() > longest ? shown + "..." : shown;
}

}  // namespace gort::detail
