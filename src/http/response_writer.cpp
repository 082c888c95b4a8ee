// response_writer.cpp: the head of a response, and the choice of its framing.
#include "http/response_writer.hpp"

#include <array>
#include <chrono>
#include <cstdio>
#include <stdexcept>
#include <utility>

namespace gort::detail {
namespace {

using namespace http_syntax;

/// A longer body of undeclared size is chunked, as in Go.
constexpr std::size_t max_measured_body = 2048;

void append_as_one_line(std::string& out, std::string_view text) {
    const auto start = static_cast<std::ptrdiff_t>(out.size());
    out += text;
    std::replace_if(out.begin() + start, out.end(), is_control, ' ');
}

[[noreturn]] void throw_bad_field(std::string_view what, std::string_view text) {
    std::string message = "gort::http: \"";
    append_as_one_line(message, text);
    throw std::invalid_argument(message.append("\" is not a ").append(what));
}

}  // namespace

void response_writer::begin(const request_head& request, const http_transport& transport) noexcept {
    transport_ = &transport;
    state_ = {
        .is_head = request.method == "HEAD", .is_http_1_0 = request.is_http_1_0, .keeps_alive = request.keeps_alive};
    owes_continue_ = request.expects_continue && request.body_size != 0;
    fields_.clear();
    held_.clear();
}

bool response_writer::allows_body() const noexcept {
    return state_.status >= ok && state_.status != no_content && state_.status != not_modified;
}

void response_writer::set_status(int code) {
    constexpr int least = 100;
    constexpr int greatest = 999;
    if (code < least || code > greatest) throw_bad_field("status code", std::to_string(code));
    if (state_.is_frozen) return;
    if (code >= ok || code == switching_protocols) {
        state_.status = code;
    } else if (!state_.is_http_1_0) {
        const http_outbox::access outbox(outbox_);
        if (code == least) owes_continue_ = false;
        append_status_line(outbox.pending(), code);
        outbox.pending().append(fields_).append(line_end);
        static_cast<void>(outbox.send());  // The next write reports a failure.
    }
}

void response_writer::set_field(std::string_view name, std::string_view value, placement where) {
    if (name.empty() || !token_characters.covers(name)) throw_bad_field("header name", name);
    if (state_.is_frozen || equal_in_any_case(name, "transfer-encoding")) return;
    value = trim(value);
    if (equal_in_any_case(name, "content-length")) {
        const std::optional<std::uint64_t> size = parse_number(value);
        if (!size) throw_bad_field("Content-Length", value);
        state_.declared_size = size;
        return;
    }
    if (where == placement::replace) remove_field(name);
    if (equal_in_any_case(name, "connection")) {
        state_.wants_close = lists(value, "close") || (state_.wants_close && where == placement::add);
        if (equal_in_any_case(value, "close") || equal_in_any_case(value, "keep-alive")) return;  // Ours to write.
    }
    state_.has_date |= equal_in_any_case(name, "date");
    state_.has_type |= equal_in_any_case(name, "content-type");
    fields_.append(name).append(": ");
    append_as_one_line(fields_, value);
    fields_ += line_end;
}

void response_writer::remove_field(std::string_view name) {
    for (std::size_t start = 0; start < fields_.size();) {
        const std::string_view line = std::string_view(fields_).substr(start, fields_.find('\n', start) + 1 - start);
        if (equal_in_any_case(line.substr(0, line.find(':')), name)) {
            fields_.erase(start, line.size());
        } else {
            start += line.size();
        }
    }
}

void response_writer::append_status_line(std::string& out, int code) const {
    out += state_.is_http_1_0 ? "HTTP/1.0 " : "HTTP/1.1 ";
    append_number(out, static_cast<std::uint64_t>(code));
    out.append(" ").append(reason_phrase(code)).append(line_end);
}

std::string_view response_writer::date_line() {
    const std::time_t second = std::time(nullptr);
    if (std::exchange(date_second_, second) == second) return date_line_;

    // strftime would follow the program's locale.
    using namespace std::chrono;
    const sys_seconds moment{seconds(second)};
    const auto midnight = floor<days>(moment);
    const year_month_day date(midnight);
    const hh_mm_ss clock(moment - midnight);
    const char* day_name = &"SunMonTueWedThuFriSat"[3 * weekday(midnight).c_encoding()];
    const char* month_name = &"JanFebMarAprMayJunJulAugSepOctNovDec"[3 * (unsigned{date.month()} - 1)];
    std::array<char, 80> text{};
    std::snprintf(text.data(), text.size(), "Date: %.3s, %02u %.3s %04d %02d:%02d:%02d GMT\r\n", day_name,
                  unsigned{date.day()}, month_name, int{date.year()}, static_cast<int>(clock.hours().count()),
                  static_cast<int>(clock.minutes().count()), static_cast<int>(clock.seconds().count()));
    return date_line_ = text.data();
}

void response_writer::append_framing(std::string& out, bool is_last) {
    std::optional<std::uint64_t> size = state_.declared_size;
    if (!allows_body()) {
        if (state_.status != not_modified) size.reset();
    } else if (!size && is_last && state_.written <= max_measured_body && !(state_.is_head && state_.written == 0)) {
        size = state_.written;
    }
    if (size) {
        out += "Content-Length: ";
        append_number(out, *size);
        out += line_end;
    }

    if (!allows_body() || state_.is_head) {
        state_.body_framing = framing::none;
    } else if (size) {
        state_.body_framing = framing::by_length;
    } else if (state_.is_http_1_0) {
        state_.body_framing = framing::by_close;
        transport_->set_resets(true);  // Until it is whole: only a reset can show that such a body was cut.
    } else {
        state_.body_framing = framing::chunked;
        out += "Transfer-Encoding: chunked\r\n";
    }
}

void response_writer::commit(std::string& out, std::string_view more, bool is_last) {
    state_.is_frozen = state_.is_committed = true;
    append_status_line(out, state_.status);
    out += fields_;
    if (!state_.has_date) out += date_line();
    if (const std::string_view start = held_.empty() ? more : held_; !state_.has_type && !start.empty()) {
        out.append("Content-Type: ").append(guess_content_type(start)).append(line_end);
    }
    append_framing(out, is_last);

    // A client that was never invited may or may not send its body, so the next request could start anywhere.
    if (std::exchange(owes_continue_, false) || state_.wants_close || state_.body_framing == framing::by_close ||
        state_.status == switching_protocols) {
        state_.keeps_alive = false;
    }
    if (!state_.keeps_alive) {
        out += "Connection: close\r\n";
    } else if (state_.is_http_1_0) {
        out += "Connection: keep-alive\r\n";
    }
    out += line_end;
}

/// Moves what is held to `out`, as the start of a piece that has `more` bytes besides.
void response_writer::append_held(std::string& out, std::size_t more) {
    if (state_.body_framing == framing::chunked && held_.size() + more > 0) {
        append_number(out, held_.size() + more, 16);
        out.append(line_end).append(held_);
        if (more == 0) out += line_end;
    } else if (state_.body_framing != framing::none) {
        out += held_;
    }
    held_.clear();
}

std::error_code response_writer::pass_on(const context& ctx, std::string_view more) {
    const http_outbox::access outbox(outbox_);
    if (!state_.is_committed) commit(outbox.pending(), more, false);
    if (state_.body_framing == framing::none) more = {};
    append_held(outbox.pending(), more.size());
    const std::error_code error = outbox.send(ctx, more);
    if (state_.body_framing == framing::chunked && !more.empty()) outbox.pending() += line_end;
    return error;
}

std::error_code response_writer::write(const context& ctx, std::string_view data) {
    state_.is_frozen = true;
    if (!allows_body()) return {};
    if (state_.declared_size && data.size() > *state_.declared_size - state_.written) {
        return std::make_error_code(std::errc::message_size);
    }
    state_.written += data.size();
    if (held_.size() + data.size() > http_outbox::capacity) return pass_on(ctx, data);
    held_ += data;
    return state_.is_committed ? http_outbox::access(outbox_).failure() : std::error_code();
}

std::error_code response_writer::flush(const context& ctx) {
    return pass_on(ctx, {});
}

std::error_code response_writer::invite_body() {
    const http_outbox::access outbox(outbox_);
    if (!std::exchange(owes_continue_, false)) return {};
    outbox.pending() += "HTTP/1.1 100 Continue\r\n\r\n";
    return outbox.send();
}

bool response_writer::finish(bool may_keep_alive) {
    const bool is_short = allows_body() && !state_.is_head && state_.written < state_.declared_size;
    state_.keeps_alive &= may_keep_alive && !is_short;

    const http_outbox::access outbox(outbox_);
    if (!state_.is_committed) commit(outbox.pending(), {}, true);
    append_held(outbox.pending(), 0);
    if (state_.body_framing == framing::chunked) outbox.pending() += "0\r\n\r\n";
    if (state_.body_framing == framing::by_close || outbox.pending().size() >= http_outbox::capacity) {
        static_cast<void>(outbox.send());
    }
    if (state_.body_framing == framing::by_close && !outbox.failure()) transport_->set_resets(false);
    return !is_short && !outbox.failure();
}

void response_writer::refuse(int code) {
    state_ = {.status = code, .is_head = state_.is_head, .is_http_1_0 = state_.is_http_1_0};
    fields_.clear();
    held_.assign(std::to_string(code)).append(" ").append(reason_phrase(code)).append("\n");
    state_.written = held_.size();
    finish(false);
}

}  // namespace gort::detail
