#include "debug/recording.hpp"

#include <unistd.h>

#include <cerrno>
#include <system_error>

namespace gort::detail {

namespace {

/// Streams do not say why they fail, but a file's leaves the reason in errno.
[[noreturn]] void throw_stream_error(std::string_view verb, std::string_view what) {
    const int error = errno != 0 ? errno : EIO;
    throw std::system_error(error, std::generic_category(), std::string("gort: cannot ").append(verb).append(what));
}

}  // namespace

void finish_writing(std::ostream& out, std::string_view what) {
    if (!out.flush()) throw_stream_error("write ", what);
}

recording_output::recording_output(recording_kind& kind, std::ostream& out)
    : kind_(kind), description_(std::string("the ") + kind.name), process_(getpid()), out_(out) {
    if (!kind.is_taken.exchange(true)) return;
    throw std::system_error(std::make_error_code(std::errc::device_or_resource_busy),
                            std::string("gort: another ") + kind.name + " is being recorded");
}

recording_output::recording_output(recording_kind& kind, const std::string& path) : recording_output(kind, file_) {
    description_.append(" \"").append(path).append("\"");
    errno = 0;
    file_.open(path, std::ios::binary);
    if (!file_) throw_stream_error("create ", description_);
}

bool recording_output::is_inherited() const noexcept {
    return getpid() != process_;
}

}  // namespace gort::detail
