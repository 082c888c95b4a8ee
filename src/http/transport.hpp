// transport.hpp: a connection's stream of bytes, with or without TLS.
#pragma once

#include <netinet/in.h>
#include <netinet/tcp.h>

#include <chrono>
#include <cstddef>
#include <span>
#include <system_error>
#include <utility>
#include <variant>

#include <gort/net.hpp>
#include <gort/time.hpp>
#include <gort/tls.hpp>

namespace gort::detail {

/// `timeout` after `start`, or no deadline if it is zero.
inline time_point deadline_after(time_point start, std::chrono::milliseconds timeout) noexcept {
    if (timeout.count() == 0) return no_deadline;
    return to_time_point(later_by(to_nanoseconds(start), to_nanoseconds(timeout)));
}

class http_transport {
    template <class Call>
    decltype(auto) on_stream(Call call) const {
        if (const tls::conn* secure = tls()) return call(*secure);
        return call(std::get<net::conn>(stream_));
    }

public:
    explicit http_transport(net::conn plain) noexcept : stream_(std::move(plain)) {}

    /// For the handshake, which takes the socket and gives it back inside a TLS connection.
    net::conn take_socket() { return std::move(std::get<net::conn>(stream_)); }
    void secure(tls::conn stream) noexcept { stream_ = std::move(stream); }

    const tls::conn* tls() const noexcept { return std::get_if<tls::conn>(&stream_); }
    const net::conn& socket() const { return tls() != nullptr ? tls()->socket() : std::get<net::conn>(stream_); }

    /// If not, it is enough to wait for the socket.
    bool has_buffered_input() const { return tls() != nullptr && tls()->has_buffered_input(); }

    std::size_t try_read(mutable_buffer buffer, std::error_code& error) const {
        return on_stream([&](const auto& stream) { return stream.try_read(buffer, error); });
    }
    std::size_t read(const context& ctx, mutable_buffer buffer, std::error_code& error) const {
        return on_stream([&](const auto& stream) { return stream.read(ctx, buffer, error); });
    }
    std::size_t write(const context& ctx, std::span<const const_buffer> parts, std::error_code& error) const {
        return on_stream([&](const auto& stream) { return stream.write_gathered(ctx, parts, error); });
    }

    // These fail only on a connection that is closed or broken, which the next read or write reports.
    void set_read_deadline(time_point deadline) const { socket().set_read_deadline(deadline, ignored{}); }
    void set_write_deadline(time_point deadline) const { socket().set_write_deadline(deadline, ignored{}); }
    /// Whether closing resets the connection.
    void set_resets(bool resets) const { socket().set_linger(std::chrono::seconds(resets ? 0 : -1), ignored{}); }
    /// From now on TCP holds back a packet that is not full, until `close_write`.
    void cork() const { socket().set_option(IPPROTO_TCP, TCP_CORK, 1, ignored{}); }
    void close_write() const {
        if (tls() != nullptr) tls()->close_write(ignored{});
        socket().close_write(ignored{});
    }
    /// With TLS's closing message, and without.
    void close() const {
        on_stream([](const auto& stream) { stream.close(ignored{}); });
    }
    void cut() const { socket().close(ignored{}); }

private:
    struct ignored {
        operator error_out() noexcept { return code; }  // NOLINT(*-explicit-*)
        std::error_code code;
    };

    std::variant<net::conn, tls::conn> stream_;
};

}  // namespace gort::detail
