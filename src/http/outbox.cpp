// outbox.cpp: sending under the write timeout.
#include "http/outbox.hpp"

#include <array>
#include <utility>

namespace gort::detail {
namespace {

/// Each piece has the whole timeout, so that it limits how slow a client may be and not how large a response.
constexpr std::size_t piece_size = 256 * 1024;
constexpr std::chrono::milliseconds longest_hold{1};

}  // namespace

std::error_code http_outbox::access::send(const context& ctx, std::string_view more) const {
    while (!outbox_.failure_ && !(pending().empty() && more.empty())) {
        const std::array<const_buffer, 2> parts{pending(), more.substr(0, piece_size)};
        outbox_.transport_->set_write_deadline(deadline_after(now(), outbox_.write_timeout_));
        outbox_.transport_->write(ctx, std::span(parts).first(more.empty() ? 1 : 2), outbox_.failure_);
        pending().clear();
        more.remove_prefix(parts[1].size());
    }
    pending().clear();
    return outbox_.failure_;
}

void http_outbox::access::send_soon() const {
    if (pending().empty() || outbox_.is_timer_set_) return;
    outbox_.timer_ = after_func(longest_hold, [&outbox = outbox_] {
        {
            const access late(outbox);
            outbox.is_timer_set_ = false;
            late.send();
        }
        outbox.timer_calls_.done();
    });
    outbox_.timer_calls_.add();  // In time: the call needs the lock first.
    outbox_.is_timer_set_ = outbox_.was_timer_used_ = true;
}

void http_outbox::attach(const http_transport& transport) noexcept {
    transport_ = &transport;
    failure_ = {};
}

void http_outbox::detach() noexcept {
    if (std::exchange(was_timer_used_, false)) {
        if (timer_.stop()) timer_calls_.done();
        timer_calls_.wait();
        is_timer_set_ = false;
    }
    pending_.clear();
}

}  // namespace gort::detail
