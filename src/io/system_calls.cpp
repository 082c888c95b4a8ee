// system_calls.cpp: one try of a read, a write, an accept or a look at readiness. None of them waits.
#include <poll.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include <gort/detail/io_operation.hpp>

#include "io/descriptor.hpp"
#include "os/errno_keeper.hpp"

namespace gort::detail {

namespace {

static_assert(sizeof(socket_address::storage) == sizeof(sockaddr_storage));

constexpr int send_flags = MSG_DONTWAIT | MSG_NOSIGNAL;

bool is_socket(descriptor_kind kind) noexcept {
    return kind <= descriptor_kind::packet_socket;
}

/// A pipe has no MSG_NOSIGNAL. So the signal is blocked, and taken back unless the thread had one pending already.
ssize_t write_to_pipe(int number, std::span<const iovec> parts) noexcept {
    sigset_t broken_pipe;
    sigset_t before;
    sigset_t pending;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, &before);
    const bool was_blocked = sigismember(&before, SIGPIPE) == 1;
    const bool was_pending = was_blocked && sigpending(&pending) == 0 && sigismember(&pending, SIGPIPE) == 1;

    const ssize_t result = writev(number, parts.data(), static_cast<int>(parts.size()));
    const errno_keeper keeper;
    // The kernel holds the pipe's lock throughout a write that does not block, so a partial one raises nothing.
    if (result < 0 && errno == EPIPE && !was_pending) {
        const timespec no_wait{};
        uninterrupted([&] { return sigtimedwait(&broken_pipe, nullptr, &no_wait); });
    }
    if (!was_blocked) pthread_sigmask(SIG_UNBLOCK, &broken_pipe, nullptr);
    return result;
}

iovec to_iovec(const_buffer part) noexcept {
    return {const_cast<std::byte*>(part.data()), part.size()};
}

}  // namespace

io_operation::progress read_operation::try_call(int number, readiness /*known*/) noexcept {
    if (buffer_.empty() && sender_ == nullptr) return progress::done;
    const ssize_t result = uninterrupted([&] {
        if (!is_socket(kind())) return read(number, buffer_.data(), buffer_.size());
        if (sender_ == nullptr) return recv(number, buffer_.data(), buffer_.size(), MSG_DONTWAIT);
        sender_->size = sizeof(sender_->storage);
        return recvfrom(number, buffer_.data(), buffer_.size(), MSG_DONTWAIT,
                        reinterpret_cast<sockaddr*>(sender_->storage), &sender_->size);
    });
    if (result < 0) return fail(errno);
    add_count(static_cast<std::size_t>(result));
    // Only TCP fills the buffer whenever it can. The others stop short at the end of a message or a line.
    const bool is_short = kind() == descriptor_kind::tcp && result > 0 && count() < buffer_.size();
    return is_short ? progress::done_and_drained : progress::done;
}

/// Moves past `bytes`, and any empty parts. False if nothing is left.
bool write_operation::skip(std::size_t bytes) noexcept {
    while (bytes >= first_.size()) {
        if (rest_.empty()) return false;
        bytes -= first_.size();
        first_ = rest_.front();
        rest_ = rest_.subspan(1);
    }
    first_ = first_.subspan(bytes);
    return true;
}

std::ptrdiff_t write_operation::write_once(int number) const noexcept {
    if (is_socket(kind()) && rest_.empty()) {
        if (receiver_ == nullptr) return send(number, first_.data(), first_.size(), send_flags);
        return sendto(number, first_.data(), first_.size(), send_flags,
                      reinterpret_cast<const sockaddr*>(receiver_->storage), receiver_->size);
    }
    std::array<iovec, most_gathered_parts> parts;
    std::size_t used = 0;
    parts[used++] = to_iovec(first_);
    for (const const_buffer part : rest_.first(std::min(rest_.size(), parts.size() - 1)))
        parts[used++] = to_iovec(part);
    if (kind() == descriptor_kind::pipe) return write_to_pipe(number, {parts.data(), used});
    if (!is_socket(kind())) return writev(number, parts.data(), static_cast<int>(used));
    const msghdr message{.msg_iov = parts.data(), .msg_iovlen = used};
    return sendmsg(number, &message, send_flags);
}

io_operation::progress write_operation::try_call(int number, readiness /*known*/) noexcept {
    const bool is_packet = kind() == descriptor_kind::packet_socket;
    if (!skip(0) && !is_packet) return progress::done;
    if (is_packet && rest_.size() >= most_gathered_parts) return fail(EMSGSIZE);
    for (;;) {
        const ssize_t result = uninterrupted([&] { return write_once(number); });
        if (result < 0) {
            // No event says that the queue of a Unix socket has room, unless ours is connected to it.
            if (receiver_ != nullptr) keep_trying();
            return fail(errno);
        }
        add_count(static_cast<std::size_t>(result));
        if (is_packet || !skip(static_cast<std::size_t>(result))) return progress::done;
        if (result == 0) return fail(EIO);
    }
}

io_operation::progress accept_operation::try_call(int number, readiness /*known*/) noexcept {
    do {
        peer.size = sizeof(peer.storage);
        accepted = accept4(number, reinterpret_cast<sockaddr*>(peer.storage), &peer.size, SOCK_NONBLOCK | SOCK_CLOEXEC);
    } while (accepted < 0 && (errno == EINTR || errno == ECONNABORTED));
    return accepted < 0 ? fail(errno) : progress::done;
}

io_operation::progress readiness_operation::try_call(int number, readiness known) noexcept {
    if (known == readiness::signalled && lane() == io_lane::read && kind() == descriptor_kind::tcp) {
        return progress::done;
    }
    constexpr std::array<short, 3> lane_events = {POLLIN, POLLOUT, POLLRDHUP};
    pollfd asked{.fd = number, .events = lane_events[static_cast<std::size_t>(lane())]};
    const int result = uninterrupted([&] { return poll(&asked, 1, 0); });
    if (result < 0) return fail(errno);
    return result == 0 ? progress::blocked : progress::done;
}

}  // namespace gort::detail
