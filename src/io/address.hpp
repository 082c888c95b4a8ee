// address.hpp: networks and addresses, between text, `net::address` and the kernel's layout.
#pragma once

#include <sys/socket.h>

#include <optional>
#include <string_view>
#include <vector>

#include <gort/net.hpp>

namespace gort::detail {

struct network {
    int family;  ///< AF_UNSPEC for either version of IP.
    int type;

    bool is_tcp() const noexcept { return family != AF_UNIX && type == SOCK_STREAM; }
    descriptor_kind kind() const noexcept {
        if (is_tcp()) return descriptor_kind::tcp;
        return type == SOCK_STREAM ? descriptor_kind::stream_socket : descriptor_kind::packet_socket;
    }
};

std::optional<network> parse_network(std::string_view name) noexcept;

struct net_access {
    /// An IPv4 or IPv6 literal, with port 0.
    static std::optional<net::address> parse_ip(std::string_view text);
    /// Empty if it does not fit, or holds a NUL and is not abstract.
    static std::optional<net::address> parse_path(std::string_view path);

    static net::address from_kernel(const socket_address& raw);
    /// `as_ipv6` is for a socket of both families, which takes IPv4 addresses only as mapped ones.
    static socket_address to_kernel(const net::address& address, bool as_ipv6 = false) noexcept;

    static void set_port(net::address& address, std::uint16_t port) noexcept { address.port_ = port; }
    /// 0.0.0.0 or ::.
    static bool is_wildcard(const net::address& address) noexcept;

    template <class Base>
    static net::address& local(socket_base<Base>& socket) noexcept {
        return socket.local_;
    }
    static net::address& remote(net::conn& connection) noexcept { return connection.remote_; }
};

int family_of(const net::address& address) noexcept;

/// What a network and an address stand for, as `dial` and `listen` take them.
struct endpoints {
    network over{};
    std::vector<net::address> addresses;  ///< Not empty. An empty host gives a wildcard.
};

/// Parks if it has to look a name up.
std::error_code find_endpoints(io_call call, std::string_view network_name, std::string_view where, endpoints& found);

/// The one of them to listen on: the first that is IPv4, or else the first.
const net::address& preferred_address(const endpoints& found) noexcept;

/// Reports `code`, which may be none, in a sentence that quotes the network and the address as given.
void report_for(io_call call, std::error_code code, const char* verb, std::string_view network_name,
                std::string_view where);

}  // namespace gort::detail
