// socket.cpp: making sockets, their options, and datagrams.
#include "io/socket.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include <algorithm>
#include <limits>

#include "io/direct_call.hpp"
#include "io/printable.hpp"

namespace gort {

namespace {

constexpr int default_keep_alive_seconds = 15;

int whole_seconds(std::chrono::seconds length) noexcept {
    return static_cast<int>(std::clamp<std::chrono::seconds::rep>(length.count(), 0, std::numeric_limits<int>::max()));
}

int keep_alive(int number, int seconds) noexcept {
    using detail::set_int_option;
    if (seconds > 0 && (set_int_option(number, IPPROTO_TCP, TCP_KEEPIDLE, seconds) < 0 ||
                        set_int_option(number, IPPROTO_TCP, TCP_KEEPINTVL, seconds) < 0)) {
        return -1;
    }
    return set_int_option(number, SOL_SOCKET, SO_KEEPALIVE, seconds > 0 ? 1 : 0);
}

}  // namespace

namespace detail {

int set_int_option(int number, int level, int name, int value) noexcept {
    return setsockopt(number, level, name, &value, sizeof(value));
}

std::error_code open_socket(io_object& socket, network over, int family, std::string_view name) {
    std::string kept_name(name);
    descriptor_ref opened;
    const std::error_code failure =
        open_new_descriptor(::socket(family, over.type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), over.kind(), opened);
    if (failure) return failure;
    io_access::assign(socket, opened, std::move(kept_name));
    // An accepted connection inherits these from its listener, which saves it a system call for each.
    if (over.is_tcp()) {
        constexpr int probes = 9;
        set_int_option(opened.number, IPPROTO_TCP, TCP_NODELAY, 1);
        set_int_option(opened.number, IPPROTO_TCP, TCP_INQ, 1);
        set_int_option(opened.number, IPPROTO_TCP, TCP_KEEPCNT, probes);
        keep_alive(opened.number, default_keep_alive_seconds);
    } else if (family != AF_UNIX) {
        set_int_option(opened.number, SOL_SOCKET, SO_BROADCAST, 1);
    }
    return {};
}

net::address bound_address(int number) {
    socket_address raw;
    raw.size = sizeof(raw.storage);
    if (getsockname(number, reinterpret_cast<sockaddr*>(raw.storage), &raw.size) < 0) return {};
    return net_access::from_kernel(raw);
}

net::datagram datagram_of(std::size_t size, const socket_address& sender, error_out error) {
    return error.failed() ? net::datagram{} : net::datagram{size, net_access::from_kernel(sender)};
}

std::size_t report_sending(const io_object& socket, const io_operation& operation, const net::address& to,
                           error_out error) {
    error.report(operation.error(),
                 [&] { return io_access::sentence(socket, "write") + "->" + printable(to.to_string()); });
    return operation.count();
}

template <class Base>
void socket_base<Base>::set_option(int level, int name, int value, error_out error) const {
    call_directly(*this, "set an option of", error,
                  [&](int number) { return set_int_option(number, level, name, value); });
}

template <class Base>
int socket_base<Base>::option(int level, int name, error_out error) const {
    int value = 0;
    socklen_t size = sizeof(value);
    call_directly(*this, "read an option of", error,
                  [&](int number) { return getsockopt(number, level, name, &value, &size); });
    return value;
}

template <class Base>
void socket_base<Base>::set_read_buffer(int bytes, error_out error) const {
    set_option(SOL_SOCKET, SO_RCVBUF, bytes, error);
}

template <class Base>
void socket_base<Base>::set_write_buffer(int bytes, error_out error) const {
    set_option(SOL_SOCKET, SO_SNDBUF, bytes, error);
}

template class socket_base<fd>;
template class socket_base<io_object>;

}  // namespace detail

namespace net {

using detail::io_access;
using detail::net_access;

std::string conn::describe() const {
    const std::string& dialled = io_access::name(*this);
    return local_addr().to_string() + "->" + (dialled.empty() ? remote_.to_string() : dialled);
}

void conn::close_write(error_out error) const {
    detail::call_directly(*this, "shut down", error, [](int number) { return shutdown(number, SHUT_WR); });
}

void conn::close_read(error_out error) const {
    detail::call_directly(*this, "shut down", error, [](int number) { return shutdown(number, SHUT_RD); });
}

void conn::set_no_delay(bool is_on, error_out error) const {
    set_option(IPPROTO_TCP, TCP_NODELAY, is_on ? 1 : 0, error);
}

void conn::set_keep_alive(std::chrono::seconds period, error_out error) const {
    detail::call_directly(*this, "set the keep-alive of", error,
                          [&](int number) { return keep_alive(number, whole_seconds(period)); });
}

void conn::set_linger(std::chrono::seconds limit, error_out error) const {
    const linger setting{.l_onoff = limit.count() >= 0 ? 1 : 0, .l_linger = whole_seconds(limit)};
    detail::call_directly(*this, "set the linger of", error, [&](int number) {
        return setsockopt(number, SOL_SOCKET, SO_LINGER, &setting, sizeof(setting));
    });
}

datagram packet_conn::receive(detail::io_call call, mutable_buffer buffer) const {
    detail::socket_address sender;
    const std::size_t size = io_access::perform(
        *this, "read", detail::read_operation(io_access::ref(*this), call.ctx, buffer, &sender), call.error);
    return detail::datagram_of(size, sender, call.error);
}

std::size_t packet_conn::send(detail::io_call call, const_buffer data, const address& to) const {
    const detail::socket_address receiver = net_access::to_kernel(to, local_addr().is_ipv6());
    detail::write_operation operation(io_access::ref(*this), call.ctx, data, {}, &receiver);
    operation.complete();
    return detail::report_sending(*this, operation, to, call.error);
}

}  // namespace net
}  // namespace gort
