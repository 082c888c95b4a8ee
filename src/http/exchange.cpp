// exchange.cpp: from a request's first byte to the end of its response.
#include "http/exchange.hpp"

#include <algorithm>
#include <string>
#include <utility>

#include "http/server_state.hpp"

namespace gort::detail {
namespace {

using namespace http_syntax;

/// An unread body up to this size is read and dropped, to keep the connection.
constexpr std::uint64_t max_discarded = 256 * 1024;
/// How much of a body must come within the read timeout.
constexpr std::size_t body_quota = 16 * 1024;
/// A handler's buffer of this size is filled straight from the socket.
constexpr std::size_t direct_read_size = 4096;

status status_for(std::error_code body_failure) noexcept {
    if (body_failure == std::errc::message_size) return content_too_large;
    return body_failure == std::errc::timed_out ? request_timeout : bad_request;
}

/// The code of a `std::system_error`, and none for any other exception.
std::error_code code_of(const std::exception_ptr& cause) {
    try {
        std::rethrow_exception(cause);
    } catch (const std::system_error& failure) {
        return failure.code();
    } catch (...) {
        return {};
    }
}

}  // namespace

http_exchange::http_exchange(const http_server_state& server)
    : server_(server),
      options_(server.options()),
      parser_(options_.max_header_size, options_.max_body_size),
      outbox_(options_.write_timeout) {}

bool http_exchange::is_worth_keeping() const noexcept {
    return parser_.memory_held() + writer_.memory_held() <= 2 * input_size;
}

http_exchange::outcome http_exchange::serve(const http_transport& transport, wait_group& watchers,
                                            std::optional<time_point> first_deadline) {
    transport_ = &transport;
    watchers_ = &watchers;
    outbox_.attach(transport);
    outcome next = outcome::cut;
    try {
        next = serve_all(first_deadline);
        // Even before a cut: the answers to earlier requests are whole.
        if (http_outbox::access(outbox_).send()) next = outcome::cut;
    } catch (const std::bad_alloc&) {
        transport.cut();
        next = outcome::cut;
    }
    outbox_.detach();
    input_.drop(input_.held().size());
    return next;
}

http_exchange::outcome http_exchange::serve_all(std::optional<time_point> first_deadline) {
    std::error_code error;
    input_.add(transport_->try_read(input_.room(input_size), error));
    if (error == std::errc::operation_would_block) return outcome::wait;
    if (input_.held().empty()) return error && error != std::errc::timed_out ? outcome::cut : outcome::close;

    outcome idle = outcome::wait;
    do {
        if (const auto last = read_head(std::exchange(first_deadline, {}))) return *last;
        if (!parser_.is_over()) break;  // Only blank lines.
        if (const auto last = answer()) return *last;
        idle = outcome::rest;
    } while (!input_.held().empty());
    return idle;
}

std::optional<http_exchange::outcome> http_exchange::read_head(std::optional<time_point> deadline) {
    parser_.reset();
    input_.drop(parser_.feed(input_.held()));
    while (parser_.has_begun() && !parser_.is_over()) {
        if (http_outbox::access(outbox_).send()) return outcome::cut;
        if (!deadline) deadline = deadline_after(now(), options_.header_timeout);
        transport_->set_read_deadline(*deadline);
        std::error_code error;
        input_.add(transport_->read({}, input_.room(input_size), error));
        if (input_.held().empty()) {
            if (error && error != std::errc::timed_out) return outcome::cut;
            writer_.begin({}, *transport_);
            return refuse(error ? request_timeout : bad_request);
        }
        input_.drop(parser_.feed(input_.held()));
    }
    writer_.begin(parser_.head(), *transport_);
    if (parser_.refusal() != none) return refuse(parser_.refusal());
    return std::nullopt;
}

http_exchange::outcome http_exchange::refuse(int status) {
    writer_.refuse(status);
    return outcome::linger;
}

std::optional<http_exchange::outcome> http_exchange::answer() {
    const request_head& head = parser_.head();
    body_.reset(head.body_size, options_.max_body_size);
    body_failure_ = {};
    body_waited_ = {};
    body_received_ = 0;
    has_invited_body_ = !head.expects_continue;
    http_outbox::access(outbox_).send_soon();

    std::exception_ptr cause;
    try {
        server_.handler()(request_, response_);
    } catch (...) {
        cause = std::current_exception();
    }
    std::optional<outcome> last;
    if (cause) last = fail(cause);
    if (cancellation_) std::exchange(cancellation_, nullptr)->cancel();
    if (last) return last;

    if (!writer_.finish(!body_failure_ && body_.data_ahead() <= max_discarded && !server_.is_stopping())) {
        return outcome::cut;
    }
    if (writer_.keeps_alive() && (body_.is_over() || discard_body())) return std::nullopt;
    // A client that did not ask for the close may have sent its next request.
    return body_.is_over() && input_.held().empty() && !head.keeps_alive ? outcome::close : outcome::linger;
}

http_exchange::outcome http_exchange::fail(const std::exception_ptr& cause) {
    // That the client left, or sent a bad body, is no fault of the handler's.
    const std::error_code code = code_of(cause);
    const bool is_canceled = cancellation_ && code == cancellation_->context().err();
    if (!code || !(is_canceled || code == body_failure_ || code == http_outbox::access(outbox_).failure())) {
        std::string subject = "handler of ";
        subject.append(request_.method()).append(" ").append(request_.path());
        server_.report(subject + " from " + request_.remote_addr().to_string(), cause);
    }
    if (body_failure_ && !writer_.is_committed()) return refuse(status_for(body_failure_));
    return writer_.has_begun() ? outcome::cut : refuse(internal_error);
}

bool http_exchange::discard_body() {
    for (std::uint64_t discarded = 0; !body_failure_;) {
        input_.drop(body_.skip_framing(input_.held()));
        if (body_.is_over()) return true;
        if (body_.failure() || body_.data_ahead() > max_discarded - discarded) break;
        if (input_.held().empty()) {
            // The client may want the answer before it sends more.
            if (http_outbox::access(outbox_).send()) break;
            std::error_code kept_as_body_failure;
            input_.add(receive_body({}, input_.room(input_size), kept_as_body_failure));
        }
        const std::size_t count = std::min<std::uint64_t>(input_.held().size(), body_.data_ahead());
        input_.drop(count);
        body_.consume_data(count);
        discarded += count;
    }
    return false;
}

std::size_t http_exchange::read_body(const context& ctx, mutable_buffer buffer, std::error_code& error) {
    error = ctx.err();
    if (error || buffer.empty()) return 0;
    if (!std::exchange(has_invited_body_, true)) body_failure_ = writer_.invite_body();
    while (!error) {
        const std::size_t count = body_failure_ ? 0 : take_buffered_body(buffer);
        if (count > 0) return count;
        error = body_failure_;
        if (error || body_.is_over()) break;
        if (const std::size_t wanted = std::min<std::uint64_t>(buffer.size(), body_.data_ahead());
            wanted >= direct_read_size) {
            const std::size_t received = receive_body(ctx, buffer.first(wanted), error);
            body_.consume_data(received);
            return received;
        }
        input_.add(receive_body(ctx, input_.room(input_size), error));
    }
    return 0;
}

std::size_t http_exchange::take_buffered_body(mutable_buffer buffer) {
    std::size_t total = 0;
    while (true) {
        input_.drop(body_.skip_framing(input_.held()));
        const std::size_t wanted = std::min<std::uint64_t>(buffer.size() - total, body_.data_ahead());
        const std::size_t count = input_.held().copy(buffer.chars().data() + total, wanted);
        if (count == 0) break;
        input_.drop(count);
        body_.consume_data(count);
        total += count;
    }
    body_failure_ = body_.failure();
    return total;
}

/// Only time spent in here counts against the client: a handler may take as long as it likes between reads.
std::size_t http_exchange::receive_body(const context& ctx, mutable_buffer buffer, std::error_code& error) {
    const time_point start = now();
    transport_->set_read_deadline(deadline_after(start - body_waited_, options_.read_timeout));
    const std::size_t count = transport_->read(ctx, buffer, error);
    body_received_ += count;
    if (body_received_ >= body_quota) {
        body_received_ = 0;
        body_waited_ = {};
    } else {
        body_waited_ += now() - start;
    }
    if (count == 0 && !error) error = errc::unexpected_eof;
    if (error != ctx.err()) body_failure_ = error;  // A cancellation ends only this call.
    return count;
}

const context& http_exchange::request_context() {
    const std::lock_guard held(context_lock_);
    if (!cancellation_) {
        cancellation_ = std::make_shared<cancel_source>(with_cancel(options_.base_context));
        watchers_->go([source = cancellation_, &socket = transport_->socket()] {
            std::error_code whatever_the_cause;
            socket.wait_hang_up(source->context(), whatever_the_cause);
            source->cancel();
        });
    }
    return cancellation_->context();
}

std::error_code http_exchange::after_sending(std::error_code error) {
    if (error && error == http_outbox::access(outbox_).failure()) {
        const std::lock_guard held(context_lock_);
        if (cancellation_) cancellation_->cancel();
    }
    return error;
}

}  // namespace gort::detail
