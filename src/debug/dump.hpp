// dump.hpp: a snapshot as text, in Go's layout.
//
// Invariant: no name can end a line or send the terminal a command, and only demangling uses malloc.
#pragma once

#include <memory_resource>
#include <string>
#include <string_view>
#include <vector>

#include "debug/snapshot.hpp"
#include "debug/symbols.hpp"

namespace gort::detail {

/// It formats each distinct stack once.
class dump_formatter {
public:
    explicit dump_formatter(const snapshot& source, urgency need = urgency::ordinary) : source_(source), need_(need) {}

    /// One goroutine's paragraph, without the blank line. It is valid until the next call.
    std::string_view describe(const goroutine_view& view);

    /// The paragraphs of those for which `is_wanted(view)`, with blank lines between them.
    template <class Predicate>
    std::string describe_all(Predicate is_wanted) {
        std::string text;
        for (const goroutine_view& view : source_.goroutines()) {
            if (is_wanted(view)) text.append(text.empty() ? "" : "\n").append(describe(view));
        }
        return text;
    }

private:
    void append_heading(const goroutine_view& view);
    void append_stack(const shared_trace& trace);
    void append_creator(const goroutine_view& view);
    void append_frames(std::span<const source_frame* const> frames);
    void append_place(const source_frame& frame);
    void append_number(std::uint64_t number, int base = 10);
    void append_quoted(std::string_view name);

    const snapshot& source_;
    urgency need_;
    page_arena arena_;
    std::pmr::string text_{arena_.get()};
    std::pmr::vector<const source_frame*> frames_{arena_.get()};
    std::pmr::vector<std::string_view> stacks_{source_.traces().size(), arena_.get()};
};

}  // namespace gort::detail
