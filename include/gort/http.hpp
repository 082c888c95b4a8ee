// http.hpp: an HTTP/1.1 server with a goroutine for each connection. Link `gort::http`.
//
// Calls that can wait take an optional context first and an optional `std::error_code&` last, as in <gort/fd.hpp>.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include <gort/buffer.hpp>
#include <gort/context.hpp>
#include <gort/io.hpp>
#include <gort/net.hpp>
#include <gort/tls.hpp>

namespace gort::detail {
class http_exchange;
class http_server_state;
}  // namespace gort::detail

namespace gort::http {

struct field {
    std::string_view name;  ///< In the client's letter case.
    std::string_view value;
};

/// A request's body, without its framing. For one goroutine at a time.
class body_reader {
public:
    body_reader(const body_reader&) = delete;
    body_reader& operator=(const body_reader&) = delete;

    /// Parks until there is something to read; 0 is the end. The first call answers `Expect: 100-continue`.
    /// A body that is cut gives `errc::unexpected_eof`; malformed, `std::errc::bad_message`; over the limit,
    /// `std::errc::message_size`; too slow, `std::errc::timed_out`.
    std::size_t read(mutable_buffer buffer, error_out error = {}) const { return read_some({nullptr, error}, buffer); }
    std::size_t read(const context& ctx, mutable_buffer buffer, error_out error = {}) const {
        return read_some({&ctx, error}, buffer);
    }

private:
    friend class request;
    explicit body_reader(detail::http_exchange& exchange) noexcept : exchange_(exchange) {}
    std::size_t read_some(detail::io_call call, mutable_buffer buffer) const;

    detail::http_exchange& exchange_;
};

/// What a client asked. It and every view that it gives are valid until the handler returns. Only the body parks.
class request {
public:
    std::string_view method() const noexcept;
    /// As it was sent, such as "/search?q=a%20b".
    std::string_view target() const noexcept;
    /// The target before its '?', without the scheme and host of a whole URL. Not decoded, and ".." stays.
    std::string_view path() const noexcept;
    /// The target after its '?'. Not decoded.
    std::string_view query() const noexcept;
    /// "HTTP/1.0" or "HTTP/1.1".
    std::string_view protocol() const noexcept;

    /// The first value under this name, in any letter case; empty if there is none.
    std::string_view header(std::string_view name) const noexcept;
    /// All of them, in the order sent.
    std::span<const field> headers() const noexcept;

    /// The size of the body; nothing if it is chunked.
    std::optional<std::uint64_t> content_length() const noexcept;
    body_reader& body() const noexcept { return body_; }

    const net::address& remote_addr() const noexcept;
    const net::address& local_addr() const noexcept;
    /// For what the handshake settled; null without TLS.
    const gort::tls::conn* tls() const noexcept;

    /// Ends when the client disconnects or shuts down its writing, the server is closed, or the handler returns.
    /// It is made by the first call, so a handler that does not ask pays nothing. Copies may outlive the handler.
    const gort::context& context() const;

private:
    friend detail::http_exchange;
    explicit request(detail::http_exchange& exchange) noexcept : body_(exchange) {}
    detail::http_exchange& exchange() const noexcept { return body_.exchange_; }

    mutable body_reader body_;
};

/// The answer, which is complete when the handler returns. For one goroutine at a time, which need not be the one that
/// reads the body. The first `write` or `flush` fixes the status and headers; later changes are ignored.
class response {
public:
    response(const response&) = delete;
    response& operator=(const response&) = delete;

    /// 200 unless set. From 100 to 199, 101 aside, it is sent at once as an interim response, which may park.
    /// Throws `std::invalid_argument` unless it has three digits.
    void status(int code);

    /// Sets a header, in place of any of that name. Control characters in `value` become spaces. Throws
    /// `std::invalid_argument` for a name that is not a token, or a Content-Length that is not a number.
    /// Transfer-Encoding is the server's to choose, and is ignored.
    void header(std::string_view name, std::string_view value);
    /// The same, but keeps those of that name.
    void add_header(std::string_view name, std::string_view value);

    /// Adds to the body, and parks when there is enough to send. More than a Content-Length that was set gives
    /// `std::errc::message_size`. After a failure to send, or a cancellation during one, every later call fails.
    std::size_t write(const_buffer data, error_out error = {}) { return write_all({nullptr, error}, data); }
    std::size_t write(const context& ctx, const_buffer data, error_out error = {}) {
        return write_all({&ctx, error}, data);
    }

    /// Parks until the headers and all that has been written are sent.
    void flush(error_out error = {}) { send({nullptr, error}); }
    void flush(const context& ctx, error_out error = {}) { send({&ctx, error}); }

private:
    friend detail::http_exchange;
    explicit response(detail::http_exchange& exchange) noexcept : exchange_(exchange) {}
    std::size_t write_all(detail::io_call call, const_buffer data);
    void send(detail::io_call call);

    detail::http_exchange& exchange_;
};

/// Called by many goroutines at once. An exception ends only its connection, and a cut body never looks whole.
using handler = std::function<void(request&, response&)>;

/// Answers /debug/pprof/ as Go's net/http/pprof does, but has no `heap` or `allocs`; /debug/gort with a live page; and
/// any other path with 404. It checks no credentials, so serve it only to those who may see inside the program.
handler debug_handler();

/// Unlike Go's, the timeouts are on by default. Zero turns one off.
struct options {
    /// Serves HTTPS. Changed files are picked up; while they cannot be used, the last good ones are.
    std::optional<gort::tls::config> tls{};

    /// For a new connection's handshake and first request head, and for each later head from its first byte.
    std::chrono::milliseconds header_timeout = std::chrono::seconds(10);
    /// Between requests.
    std::chrono::milliseconds idle_timeout = std::chrono::minutes(2);
    /// The most time spent waiting for each 16 KiB of a request's body.
    std::chrono::milliseconds read_timeout = std::chrono::minutes(1);
    /// A write fails once this long has passed with less than 256 KiB of it sent.
    std::chrono::milliseconds write_timeout = std::chrono::minutes(1);

    /// The request line and headers; more is answered with 431.
    std::size_t max_header_size = std::size_t{1} << 20;
    /// More is answered with 413.
    std::uint64_t max_body_size = std::uint64_t{1} << 30;

    /// Of each connection's goroutine, on which handlers run. 0 is the runtime's default.
    std::size_t stack_size = 0;
    /// The parent of every request's context.
    context base_context{};

    /// Told of a handler's exception, a failed handshake or accept, and unusable TLS files, by many goroutines at
    /// once. It must not throw. If empty, the message goes to stderr.
    std::function<void(std::string_view message, std::exception_ptr cause)> on_error{};
};

/// Any goroutine or thread may call it, but a handler that waits for `shutdown` or `close` waits for itself.
class server {
public:
    /// Throws `std::system_error` for TLS files that cannot be used, and `std::invalid_argument` for an empty handler
    /// or a negative timeout.
    explicit server(handler on_request, options settings = {});
    server(server&& other) noexcept;
    server& operator=(server&& other) noexcept;
    /// As `close`.
    ~server();

    /// Parks and serves the listener's clients until `shutdown` or `close`, which close it, or until somebody else
    /// closes it. It may run for several listeners at once. It waits out a lack of descriptors or memory.
    void serve(const net::listener& listener, error_out error = {}) const;

    /// Closes the listeners and idle connections, and parks until requests under way have been answered. If `ctx`
    /// ends first, that is the error, and they carry on.
    void shutdown(const context& ctx = {}, error_out error = {}) const;

    /// Closes the listeners and every connection, which cancels the requests, and parks until all handlers return.
    void close() const;

private:
    std::unique_ptr<detail::http_server_state> state_;
};

}  // namespace gort::http
