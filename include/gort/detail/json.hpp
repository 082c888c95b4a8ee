// json.hpp: puts text that may hold any bytes into formats that want valid UTF-8.
#pragma once

#include <string>
#include <string_view>

namespace gort::detail {

/// Each byte that is no part of a well-formed character becomes U+FFFD.
std::string to_valid_utf8(std::string_view text);

/// A JSON string, with its quotes.
std::string to_json(std::string_view text);

}  // namespace gort::detail
