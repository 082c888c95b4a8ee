// Fuzzes the text of networks and addresses, short of looking any name up.

#include "fuzz/fuzz.hpp"
#include "io/address.hpp"

using gort::detail::net_access;

void fuzz_one(std::string_view input) {
    if (const auto network = gort::detail::parse_network(input)) require(network->type != 0, "a network has a type");
    if (const auto path = net_access::parse_path(input)) {
        require(net_access::from_kernel(net_access::to_kernel(*path)) == *path, "a path survives the kernel's layout");
    }

    std::error_code error;
    const auto [host, port] = gort::net::split_host_port(input, error);
    if (error) return require(error == std::errc::invalid_argument, "a refusal is an invalid argument");
    require(input.find(host) != std::string_view::npos && port.find(':') == std::string_view::npos, "parts are parts");
    const auto ip = net_access::parse_ip(host);
    if (!ip) return;
    const std::string printed = ip->to_string();
    require(net_access::parse_ip(gort::net::split_host_port(printed).host) == ip, "what is printed reads back");
    require(net_access::from_kernel(net_access::to_kernel(*ip, true)) == *ip, "an IP survives the kernel's layout");
}
