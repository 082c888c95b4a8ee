// net.cpp: the socket calls that are more than one operation and a count.
#include <gort/co/io.hpp>

#include "io/dial.hpp"
#include "io/socket.hpp"

namespace gort::detail {

co::task<net::conn> await_accept(io_call call, const net::listener& listener) {
    accept_operation operation(io_access::ref(listener), call.ctx);
    co_await outcome_of(operation);
    co_return connection_of(listener, operation, call.error);
}

co::task<net::datagram> await_datagram(io_call call, const net::packet_conn& socket, mutable_buffer buffer) {
    socket_address sender;
    const std::size_t size = co_await performing<read_operation, std::size_t>(socket, "read", call, buffer, &sender);
    co_return datagram_of(size, sender, call.error);
}

co::task<std::size_t> await_sending(io_call call, const net::packet_conn& socket, const_buffer data,
                                    const net::address& to) {
    const socket_address receiver = net_access::to_kernel(to, socket.local_addr().is_ipv6());
    write_operation operation(io_access::ref(socket), call.ctx, data, {}, &receiver);
    co_await outcome_of(operation);
    co_return report_sending(socket, operation, to, call.error);
}

co::task<net::conn> await_dial(io_call call, std::string_view network, std::string_view where) {
    endpoints found;
    dialled result;
    result.failure = find_peers(call, network, where, found);
    if (!result.failure && found.addresses.size() > 1) {
        result = connect_to_any(context_of(call), found, where);
    } else if (!result.failure) {
        connection_attempt attempt(call.ctx, found.over, where, found.addresses.front());
        for (io_operation* operation = attempt.next(); operation != nullptr; operation = attempt.next()) {
            co_await outcome_of(*operation);
        }
        result = std::move(attempt.result);
    }
    report_for(call, result.failure, "dial", network, where);
    co_return std::move(result.connection);
}

}  // namespace gort::detail
