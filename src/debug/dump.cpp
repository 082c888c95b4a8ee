#include "debug/dump.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>

#include <gort/debug.hpp>

#include "os/text.hpp"

namespace gort::detail {

namespace {

constexpr std::size_t shown_at_each_end = 50;

std::string_view function_of(const source_frame& frame) noexcept {
    return frame.function.empty() ? "?" : frame.function;
}

}  // namespace

std::string_view dump_formatter::describe(const goroutine_view& view) {
    std::string_view& stack = stacks_[view.trace];
    if (stack.empty()) {
        text_.clear();
        append_stack(source_.traces()[view.trace]);
        if (!text_.empty()) stack = arena_.keep(std::string_view(text_));
    }
    text_.clear();
    append_heading(view);
    text_ += view.where == whereabouts::unseen ? "\tgoroutine running on other thread; stack unavailable\n" : stack;
    if (view.creation_site != 0) append_creator(view);
    return text_;
}

void dump_formatter::append_heading(const goroutine_view& view) {
    text_ += "goroutine ";
    append_number(view.id);
    text_.append(" [").append(view.status());
    if (view.seconds_waited >= 60) {
        text_ += ", ";
        append_number(view.seconds_waited / 60);
        text_ += " minutes";
    }
    text_ += view.is_locked_to_thread ? ", locked to thread]" : "]";
    if (view.plain_thread != 0 && view.plain_thread == getpid()) {
        text_ += " main thread";
    } else if (view.plain_thread != 0) {
        text_ += " thread ";
        append_number(static_cast<std::uint64_t>(view.plain_thread));
    } else if (!view.name.empty()) {
        text_ += ' ';
        append_quoted(view.name);
    }
    text_ += ":\n";
}

void dump_formatter::append_stack(const shared_trace& trace) {
    frames_.clear();
    const std::size_t gap = trace.elided != 0 ? stack_trace::kept_at_each_end : trace.addresses.size();
    append_visible_frames(frames_, trace.addresses.first(gap), need_);
    const std::size_t before_gap = frames_.size();
    append_visible_frames(frames_, trace.addresses.subspan(gap), need_);
    if (trace.elided == 0 && frames_.size() <= 2 * shown_at_each_end) return append_frames(frames_);

    const std::size_t inner = std::min(before_gap, shown_at_each_end);
    const std::size_t outer = std::min(frames_.size() - (trace.elided != 0 ? before_gap : inner), shown_at_each_end);
    append_frames(std::span(frames_).first(inner));
    text_ += "...";
    append_number(frames_.size() - inner - outer + trace.elided);
    text_ += " frames elided...\n";
    append_frames(std::span(frames_).last(outer));
}

void dump_formatter::append_creator(const goroutine_view& view) {
    const std::span<const source_frame> frames = symbolize(view.creation_site, need_);
    const auto users = std::ranges::find(frames, code_owner::user, &source_frame::owner);
    const source_frame& creator = users != frames.end() ? *users : frames.back();
    text_.append("created by ").append(function_of(creator)).append(" in goroutine ");
    append_number(view.parent_id);
    append_place(creator);
}

void dump_formatter::append_frames(std::span<const source_frame* const> frames) {
    for (const source_frame* frame : frames) {
        text_ += function_of(*frame);
        if (frame->function.find('(') == std::string_view::npos) text_ += "(...)";
        append_place(*frame);
    }
}

void dump_formatter::append_place(const source_frame& frame) {
    text_ += "\n\t";
    if (frame.file.empty()) {
        text_.append(frame.module).append("+0x");
        append_number(frame.module_address, 16);
    } else {
        text_.append(frame.file).append(":");
        append_number(static_cast<std::uint64_t>(frame.line));
        if (!frame.is_inlined && frame.function_start != 0) {
            text_ += " +0x";
            append_number(frame.address - frame.function_start, 16);
        }
    }
    text_ += '\n';
}

void dump_formatter::append_number(std::uint64_t number, int base) {
    std::array<char, 20> digits;
    text_.append(digits.data(), static_cast<std::size_t>(std::to_chars(digits.begin(), digits.end(), number, base).ptr -
                                                         digits.data()));
}

void dump_formatter::append_quoted(std::string_view name) {
    write_quoted(name, [this](char each) { text_ += each; });
}

}  // namespace gort::detail

std::string gort::debug::dump() {
    const detail::snapshot all;
    return detail::dump_formatter(all).describe_all([](const detail::goroutine_view& /*view*/) { return true; });
}
