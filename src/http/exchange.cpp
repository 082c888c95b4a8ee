// exchange.cpp: from a request's first byte to the end of its response.
#include "http/exchange.hpp"

#include <string>
#include <utility>

#include "http/server_state.hpp"

namespace gort::detail {
namespace {

using namespace http_syntax;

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
        const http_outbox::access outbox(outbox_);
        if (next == outcome::close ? outbox.send_last() : outbox.send()) next = outcome::cut;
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
    body_.begin(head, *transport_);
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

    if (!writer_.finish(body_.is_worth_discarding() && !server_.is_stopping())) return outcome::cut;
    if (writer_.keeps_alive() && (body_.is_over() || body_.discard(outbox_))) return std::nullopt;
    // A client that did not ask for the close may have sent its next request.
    return body_.is_over() && input_.held().empty() && !head.keeps_alive ? outcome::close : outcome::linger;
}

http_exchange::outcome http_exchange::fail(const std::exception_ptr& cause) {
    // That the client left, or sent a bad body, is no fault of the handler's.
    const std::error_code code = code_of(cause);
    const bool is_canceled = cancellation_ && code == cancellation_->context().err();
    if (!code || !(is_canceled || code == body_.failure() || code == http_outbox::access(outbox_).failure())) {
        std::string subject = "handler of ";
        subject.append(request_.method()).append(" ").append(request_.path());
        server_.report(subject + " from " + request_.remote_addr().to_string(), cause);
    }
    if (body_.failure() && !writer_.is_committed()) return refuse(status_for(body_.failure()));
    return writer_.has_begun() ? outcome::cut : refuse(internal_error);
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
