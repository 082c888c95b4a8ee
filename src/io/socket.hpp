// socket.hpp: what dialling and listening share.
#pragma once

#include "io/address.hpp"

namespace gort::detail {

/// Gives the empty `socket` a new descriptor of `family`, with Go's defaults for the network.
std::error_code open_socket(io_object& socket, network over, int family, std::string_view name);

int set_int_option(int number, int level, int name, int value) noexcept;

/// The address that the socket is bound to.
net::address bound_address(int number);

}  // namespace gort::detail
