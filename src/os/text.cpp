#include "os/text.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>
#include <sstream>

namespace gort::detail {

std::string_view read_short_file(const char* path, std::span<char> buffer) noexcept {
    const int descriptor = ::open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return {};
    std::size_t size = 0;
    bool at_end = false;
    while (!at_end && size < buffer.size()) {
        const ssize_t count = ::read(descriptor, buffer.data() + size, buffer.size() - size);
        if (count < 0 && errno != EINTR) break;
        if (count > 0) size += static_cast<std::size_t>(count);
        at_end = count == 0;
    }
    ::close(descriptor);
    return {buffer.data(), at_end ? size : 0};
}

std::string read_whole_file(const std::string& path) {
    std::ostringstream text;
    text << std::ifstream(path, std::ios::binary).rdbuf();
    return std::move(text).str();
}

}  // namespace gort::detail
