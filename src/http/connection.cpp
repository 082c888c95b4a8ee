// connection.cpp: the waits between requests, the handshake and the close.
#include "http/connection.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <mutex>

#include <gort/co/io.hpp>

#include "http/server_state.hpp"

namespace gort::detail {
namespace {

using namespace std::chrono_literals;

/// At shutdown, a connection this young may still send its first request.
constexpr auto newcomers_grace = 5s;
/// How long input is read and dropped before a close, lest the reset that it causes destroy the last response.
constexpr auto linger_limit = 500ms;

}  // namespace

http_connection::http_connection(http_server_state& server, net::conn socket)
    : server_(server),
      accepted_(now()),
      wait_deadline_(deadline_after(accepted_, server.options().header_timeout)),
      transport_(std::move(socket)) {}

co::task<void> http_connection::run() {
    begin_wait();
    std::error_code seen_again_by_the_read;
    // The first request has often come already. A handshake, which takes a stack and OpenSSL's state, waits for a byte.
    for (bool is_open = server_.options().tls || serve_input(); is_open; is_open = serve_input()) {
        co_await co::wait_readable(transport_.socket(), seen_again_by_the_read);
    }
}

/// False once the connection has ended.
bool http_connection::serve_input() noexcept {
    outcome next = outcome::cut;
    try {
        next = serve_requests();
    } catch (...) {
        server_.report("connection", std::current_exception());
    }
    if (next == outcome::wait || next == outcome::rest) return true;
    end(next);
    return false;
}

http_connection::outcome http_connection::serve_requests() {
    outcome next = outcome::wait;
    do {
        {
            const std::lock_guard held(lock_);
            is_waiting_ = false;
        }
        if (server_.options().tls && transport_.tls() == nullptr) {
            if (!shake_hands()) return outcome::cut;
        } else {
            std::unique_ptr<http_exchange> exchange = server_.borrow_exchange();
            next = exchange->serve(transport_, watchers_, has_answered_ ? std::nullopt : std::optional(wait_deadline_));
            server_.give_back(std::move(exchange));
        }
        if (next == outcome::rest) {
            has_answered_ = true;
            wait_deadline_ = deadline_after(now(), server_.options().idle_timeout);
        } else if (next != outcome::wait) {
            return next;
        }
        begin_wait();
    } while (transport_.has_buffered_input());
    return next;
}

void http_connection::begin_wait() {
    const std::lock_guard held(lock_);
    is_waiting_ = true;
    apply_wait_deadline();
}

void http_connection::apply_wait_deadline() const {
    time_point deadline = wait_deadline_;
    if (server_.is_stopping()) deadline = std::min(deadline, has_answered_ ? accepted_ : accepted_ + newcomers_grace);
    transport_.set_read_deadline(deadline);
}

void http_connection::stop_waiting() {
    const std::lock_guard held(lock_);
    if (is_waiting_) apply_wait_deadline();
}

void http_connection::abort() {
    const std::lock_guard held(lock_);
    is_aborted_ = true;
    transport_.cut();
}

bool http_connection::shake_hands() {
    std::unique_lock held(lock_);
    transport_.set_write_deadline(wait_deadline_);
    net::conn socket = transport_.take_socket();
    held.unlock();

    tls::conn secured;
    try {
        secured = tls::server(server_.until_closed(), std::move(socket), server_.identity());
    } catch (const std::system_error& failure) {
        // A client that only left or fell silent, as a health check does, is no news.
        if (failure.code() == tls::errc::protocol_error || failure.code() == tls::errc::bad_certificate) {
            server_.report({}, std::current_exception());
        }
        return false;
    }
    held.lock();
    transport_.secure(std::move(secured));
    return !is_aborted_;
}

void http_connection::end(outcome how) noexcept {
    if (how == outcome::linger) linger();
    if (how == outcome::close) transport_.close();
    transport_.cut();
    watchers_.wait();
}

[[gnu::noinline]] void http_connection::linger() const {  // Its buffer stays out of the frames that wait.
    const time_point deadline = now() + linger_limit;
    transport_.set_write_deadline(deadline);
    transport_.set_read_deadline(deadline);
    transport_.close_write();
    std::array<char, 4096> dropped;  // NOLINT(*-member-init)
    std::error_code error;
    while (transport_.socket().read(dropped, error) > 0) {
    }
}

}  // namespace gort::detail
