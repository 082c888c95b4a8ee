// file.cpp: opening files and pipes, and the calls that only files have.
//
// Rejected: handing the P on before each call. Most are served from the page cache in less time than a hand-off takes,
// and the monitor notices the others.
#include <gort/file.hpp>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include <gort/thread.hpp>

#include "io/direct_call.hpp"
#include "io/printable.hpp"

namespace gort {

using detail::io_access;

file file::open_to_read(detail::io_call call, detail::path_view path) {
    return open_with(call, path, O_RDONLY, 0);
}

file file::open_empty(detail::io_call call, detail::path_view path) {
    return open_with(call, path, O_RDWR | O_CREAT | O_TRUNC, 0666);
}

file file::open_with(detail::io_call call, detail::path_view path, int flags, unsigned mode) {
    std::string name(path.text);
    detail::descriptor_ref opened;
    const auto open_and_adopt = [&] {
        if (const std::error_code failure = context_of(call).err()) return failure;
        if (name.find('\0') != std::string::npos) return detail::system_error_code(EINVAL);
        const int number = detail::uninterrupted([&] { return ::open(name.c_str(), flags | O_CLOEXEC, mode); });
        if (number < 0) return detail::error_of(number);
        const std::error_code failure = detail::adopt_descriptor(number, opened);
        if (failure) ::close(number);
        return failure;
    };
    call.error.report(open_and_adopt(), [&] { return "open " + detail::printable(name); });
    file result;
    io_access::assign(result, opened, std::move(name));
    return result;
}

std::int64_t file::seek(std::int64_t offset, origin from, error_out error) const {
    constexpr std::array whence = {SEEK_SET, SEEK_CUR, SEEK_END};
    return detail::call_directly(*this, "seek", error, [&](int number) {
        return lseek(number, offset, whence[static_cast<std::size_t>(from)]);
    });
}

std::int64_t file::size(error_out error) const {
    return detail::call_directly(*this, "stat", error, [](int number) -> std::int64_t {
        struct stat status{};
        return fstat(number, &status) < 0 ? -1 : status.st_size;
    });
}

void file::sync(error_out error) const {
    detail::call_directly(*this, "sync", error, [](int number) { return blocking(fsync, number); });
}

pipe_ends pipe(error_out error) {
    std::array<int, 2> numbers{};
    std::error_code failure = detail::error_of(pipe2(numbers.data(), O_CLOEXEC | O_NONBLOCK));
    pipe_ends ends;
    const auto take = [&failure](file& end, int number, const char* name) {
        detail::descriptor_ref opened;
        if (auto refusal = detail::open_new_descriptor(number, detail::descriptor_kind::pipe, opened))
            failure = refusal;
        io_access::assign(end, opened, name);
    };
    if (!failure) {
        take(ends.reader, numbers[0], "pipe");
        take(ends.writer, numbers[1], "pipe");
    }
    error.report(failure, "create a pipe");
    return failure ? pipe_ends{} : std::move(ends);
}

}  // namespace gort
