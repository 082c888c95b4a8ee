// socket.hpp: what dialling and listening share.
#pragma once

#include "io/address.hpp"

namespace gort::detail {

/// Gives the empty `socket` a new descriptor of `family`, with Go's defaults for the network.
std::error_code open_socket(io_object& socket, network over, int family, std::string_view name);

int set_int_option(int number, int level, int name, int value) noexcept;

/// The address that the socket is bound to.
net::address bound_address(int number);

// The results of `accept`, `read_from` and `write_to`, once their operations are over.
net::conn connection_of(const net::listener& listener, const accept_operation& operation, error_out error);
net::datagram datagram_of(std::size_t size, const socket_address& sender, error_out error);
std::size_t report_sending(const io_object& socket, const io_operation& operation, const net::address& to,
                           error_out error);

}  // namespace gort::detail
