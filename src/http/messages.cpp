// messages.cpp: the request and response that a handler sees, as views of its exchange.
#include <gort/http.hpp>

#include "http/exchange.hpp"

namespace gort::http {
namespace {

void report(detail::io_call call, std::error_code error, const char* verb, const request& subject) {
    call.error.report(error, [&] { return verb + subject.remote_addr().to_string(); });
}

}  // namespace

std::size_t body_reader::read_some(detail::io_call call, mutable_buffer buffer) const {
    std::error_code error;
    const std::size_t count = exchange_.body_.read(context_of(call), buffer, error);
    report(call, error, "read the request body from ", exchange_.request_);
    return count;
}

std::string_view request::method() const noexcept {
    return exchange().parser_.head().method;
}

std::string_view request::target() const noexcept {
    return exchange().parser_.head().target;
}

std::string_view request::path() const noexcept {
    const std::string_view whole = target().substr(0, target().find('?'));
    using detail::http_syntax::after_scheme;
    const std::size_t scheme_end = whole.starts_with('/') ? std::string_view::npos : whole.find(after_scheme);
    if (scheme_end == std::string_view::npos) return whole;
    const std::size_t host_end = whole.find('/', scheme_end + after_scheme.size());
    return host_end != std::string_view::npos ? whole.substr(host_end) : "/";
}

std::string_view request::query() const noexcept {
    const std::size_t mark = target().find('?');
    return mark != std::string_view::npos ? target().substr(mark + 1) : std::string_view();
}

std::string_view request::protocol() const noexcept {
    return exchange().parser_.head().is_http_1_0 ? "HTTP/1.0" : "HTTP/1.1";
}

std::string_view request::header(std::string_view name) const noexcept {
    for (const field& each : headers()) {
        if (detail::http_syntax::equal_in_any_case(each.name, name)) return each.value;
    }
    return {};
}

std::span<const field> request::headers() const noexcept {
    return exchange().parser_.head().fields;
}

std::optional<std::uint64_t> request::content_length() const noexcept {
    return exchange().parser_.head().body_size;
}

const net::address& request::remote_addr() const noexcept {
    return exchange().transport_->socket().remote_addr();
}

const net::address& request::local_addr() const noexcept {
    return exchange().transport_->socket().local_addr();
}

const gort::tls::conn* request::tls() const noexcept {
    return exchange().transport_->tls();
}

const gort::context& request::context() const {
    return exchange().request_context();
}

void response::status(int code) {
    exchange_.writer_.set_status(code);
}

void response::header(std::string_view name, std::string_view value) {
    exchange_.writer_.set_field(name, value, detail::response_writer::placement::replace);
}

void response::add_header(std::string_view name, std::string_view value) {
    exchange_.writer_.set_field(name, value, detail::response_writer::placement::add);
}

std::size_t response::write_all(detail::io_call call, const_buffer data) {
    std::error_code error = context_of(call).err();
    if (!error) error = exchange_.after_sending(exchange_.writer_.write(context_of(call), data));
    report(call, error, "write the response to ", exchange_.request_);
    return error ? 0 : data.size();
}

void response::send(detail::io_call call) {
    std::error_code error = context_of(call).err();
    if (!error) error = exchange_.after_sending(exchange_.writer_.flush(context_of(call)));
    report(call, error, "flush the response to ", exchange_.request_);
}

}  // namespace gort::http
