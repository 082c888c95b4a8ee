// coroutines.cpp: deeds in which goroutines wait now without a stack, and now with one.
#include <array>

#include <gort/co.hpp>

#include "soak/deeds.hpp"

namespace gort::test {
namespace {

co::task<std::size_t> add_one(std::size_t value) {
    if (value % 7 == 0) co_await co::sleep_for(microseconds(value));
    if (value % 5 == 0) yield();
    co_return value + 1;
}

co::task<void> relay(chan<std::size_t> from, chan<std::size_t> to) {
    for (;;) {
        std::optional<std::size_t> value;
        const std::size_t chosen = co_await co::select(on_timeout(microseconds(200)), on_recv(from, value));
        if (chosen == 0) continue;
        if (!value) break;
        const std::size_t more = co_await add_one(*value);
        co_await co::send(to, more);
    }
    to.close();
}

void relay_by_coroutines(actor& self) {
    const std::size_t links = 1 + self.below(10);
    const std::size_t count = self.below(10);
    const chan<std::size_t> first;
    chan<std::size_t> last = first;
    for (std::size_t each = 0; each < links; ++each) {
        const chan<std::size_t> next(self.below(2));
        go(relay(std::exchange(last, next), next));
    }
    go([first, count] {
        for (std::size_t each = 0; each < count; ++each) first.send(each);
        first.close();
    });
    std::size_t next = 0;
    for (const std::size_t value : last) require(value == links + next++, "coroutines pass values on in order");
    require(next == count, "coroutines pass every value on");
}

co::task<bool> read_unless_cancelled(context ctx, const fd& source) {
    std::array<char, 1> byte{};
    std::error_code error;
    co_await co::read(ctx, source, byte, error);
    co_return !error;
}

void cancel_a_coroutine(actor& self) {
    const pipe_ends ends = gort::pipe();
    const cancel_source limit = with_timeout(background(), microseconds(self.below(200)));
    auto reading = gort::async(read_unless_cancelled(limit.context(), ends.reader));
    self.dawdle();
    ends.writer.write("x");
    ends.writer.close();
    const bool has_read = reading.get();
    require(read_all(ends.reader) == (has_read ? "" : "x"), "a cancelled read takes nothing");
}

}  // namespace

std::vector<deed> coroutine_deeds() {
    return {{"relay_by_coroutines", relay_by_coroutines}, {"cancel_a_coroutine", cancel_a_coroutine}};
}

}  // namespace gort::test
