// head_parser.cpp: the only file that includes Beast, which parses each head once it is whole.
#include "http/head_parser.hpp"

#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/error.hpp>
#include <boost/beast/http/status.hpp>

#include <limits>
#include <utility>

namespace gort::detail {
namespace {

namespace beast = boost::beast;
using namespace http_syntax;

/// A path, a whole URL, "*", or the host of a CONNECT (RFC 9112, section 3.2). Beast takes any word, and a handler that
/// appends the path to a folder's name relies on its slash.
bool is_target(std::string_view method, std::string_view target) noexcept {
    if (target.starts_with('/') || target == "*" || method == "CONNECT") return true;
    const std::size_t scheme_end = target.find(after_scheme);
    return scheme_end != 0 && scheme_end != std::string_view::npos &&
           scheme_characters.covers(target.substr(0, scheme_end));
}

/// Fills a `request_head` with views of the text that it is given, and adds the rules that Beast leaves to servers.
class beast_parser final : public beast::http::basic_parser<true> {
public:
    explicit beast_parser(request_head& head) : head_(head) {
        header_limit(std::numeric_limits<std::uint32_t>::max());
        body_limit(boost::none);
    }

    /// `none` for a good head, and for a good start of one.
    status judge(std::string_view text) {
        beast::error_code error;
        put(boost::asio::const_buffer(text.data(), text.size()), error);
        if (error) return judge_error(error);
        if (!is_target(head_.method, head_.target)) return bad_request;
        if (codings_ > 0 && (has_length_ || head_.is_http_1_0)) return bad_request;
        if (codings_ > 1 || has_unknown_coding_) return not_implemented;
        if (hosts_ > 1 || has_bad_host_ || (hosts_ == 0 && !head_.is_http_1_0)) return bad_request;
        if (has_unknown_expectation_) return expectation_failed;
        head_.keeps_alive = keep_alive();
        head_.body_size = codings_ > 0 ? std::nullopt : std::optional(content_length().value_or(0));
        return none;
    }

private:
    using error_code = beast::error_code;
    using text = beast::string_view;

    status judge_error(const error_code& error) const {
        if (error == beast::http::error::need_more) return none;
        return error == beast::http::error::bad_transfer_encoding && !has_length_ ? not_implemented : bad_request;
    }

    void on_request_impl(beast::http::verb /*known*/, text method, text target, int version,
                         error_code& /*error*/) override {
        constexpr int http_1_0 = 10;
        head_.method = method;
        head_.target = target;
        head_.is_http_1_0 = version == http_1_0;
    }

    void on_field_impl(beast::http::field known, text name, text value, error_code& /*error*/) override {
        head_.fields.push_back({name, value});
        switch (known) {
            case beast::http::field::host:
                ++hosts_;
                has_bad_host_ |= !host_characters.covers(value);
                break;
            case beast::http::field::content_length:
                has_length_ = true;
                break;
            case beast::http::field::transfer_encoding:
                ++codings_;
                has_unknown_coding_ |= !equal_in_any_case(value, "chunked");
                break;
            case beast::http::field::expect:
                has_unknown_expectation_ |= !equal_in_any_case(value, "100-continue");
                head_.expects_continue = !head_.is_http_1_0;
                break;
            default:
                break;
        }
    }

    // Beast stops at the end of the head, and never sees a body.
    void on_response_impl(int, text, int, error_code&) override {}
    void on_header_impl(error_code&) override {}
    void on_body_init_impl(const boost::optional<std::uint64_t>&, error_code&) override {}
    std::size_t on_body_impl(text, error_code&) override { return 0; }
    void on_chunk_header_impl(std::uint64_t, text, error_code&) override {}
    std::size_t on_chunk_body_impl(std::uint64_t, text, error_code&) override { return 0; }
    void on_finish_impl(error_code&) override {}

    request_head& head_;
    int hosts_ = 0;
    int codings_ = 0;
    bool has_bad_host_ = false;
    bool has_length_ = false;
    bool has_unknown_coding_ = false;
    bool has_unknown_expectation_ = false;
};

}  // namespace

std::string_view http_syntax::reason_phrase(int code) noexcept {
    constexpr int early_hints = 103;  // Beast 1.81 lacks it.
    if (code == early_hints) return "Early Hints";
    const beast::http::status known = beast::http::int_to_status(static_cast<unsigned>(code));
    return known != beast::http::status::unknown ? std::string_view(obsolete_reason(known)) : std::string_view();
}

void head_parser::reset() noexcept {
    text_.clear();
    line_start_ = taken_ = 0;
    is_whole_ = is_first_line_checked_ = false;
    refusal_ = none;
    head_.fields.clear();
    head_ = {.fields = std::move(head_.fields)};
}

std::size_t head_parser::feed(std::string_view input) {
    const std::size_t taken_before = taken_;
    while (!input.empty() && !is_over()) {
        if (taken_ == max_head_size_) {
            refusal_ = head_too_large;
            break;
        }
        const std::string_view allowed = input.substr(0, max_head_size_ - taken_);
        const std::size_t newline = allowed.find('\n');
        const std::size_t count = newline != std::string_view::npos ? newline + 1 : allowed.size();
        text_.append(input.substr(0, count));
        input.remove_prefix(count);
        taken_ += count;
        if (newline != std::string_view::npos) end_line();
    }
    if (refusal_ == none && has_begun()) {
        // What is plainly not HTTP is refused now, and not when its time is up.
        if (is_whole_ || (line_start_ > 0 && !std::exchange(is_first_line_checked_, true))) {
            refusal_ = parse();
        } else if (!token_characters.has(text_.front())) {
            refusal_ = bad_request;
        }
    }
    return taken_ - taken_before;
}

void head_parser::end_line() {
    if (!text_.ends_with(line_end)) text_.insert(text_.size() - 1, 1, '\r');  // As typed into a terminal.
    const std::string_view line = std::string_view(text_).substr(line_start_);
    if (line == line_end && line_start_ == 0) {
        text_.clear();
    } else if (line == line_end) {
        is_whole_ = true;
    } else if (line.front() == ' ' || line.front() == '\t') {
        refusal_ = bad_request;  // A folded line, which some take for a header of its own.
    } else if (line_start_ == 0) {
        refusal_ = check_version();
    }
    line_start_ = text_.size();
}

/// Beast knows 1.0 and 1.1 only, and calls any other version bad syntax.
status head_parser::check_version() noexcept {
    constexpr std::string_view pattern = " HTTP/x.y\r\n";
    if (text_.size() < pattern.size()) return bad_request;
    const std::size_t start = text_.size() - pattern.size();
    const char major = text_[start + pattern.find('x')];
    char& minor = text_[start + pattern.find('y')];
    const auto is_digit = [](char each) { return each >= '0' && each <= '9'; };
    if (!std::string_view(text_).substr(start).starts_with(" HTTP/") || !is_digit(major) || !is_digit(minor)) {
        return bad_request;
    }
    minor = std::min(minor, '1');
    return major == '1' ? none : version_not_supported;
}

status head_parser::parse() {
    head_.fields.clear();
    // Only the first line of an unfinished head is looked at, so the verdict does not depend on how it arrives.
    const std::string_view text(text_.data(), is_whole_ ? text_.size() : text_.find('\n') + 1);
    const status verdict = beast_parser(head_).judge(text);
    if (!is_whole_) head_.method = head_.target = {};  // The text moves as it grows.
    return verdict == none && head_.body_size > max_body_size_ ? content_too_large : verdict;
}

}  // namespace gort::detail
