// nil_channels.cpp: turns a select's cases on and off, to make a queue with no bound.
#include <gort/gort.hpp>

#include <deque>
#include <iostream>
#include <optional>

namespace {

void queue_without_bound(gort::recv_chan<int> in, const gort::send_chan<int>& out) {
    std::deque<int> backlog;
    const auto store = [&](std::optional<int> value) {
        if (value) return backlog.push_back(*value);
        in = nullptr;  // It is closed, and would be ready for ever.
    };
    while (in || !backlog.empty()) {
        const gort::send_chan<int> out_if_needed = backlog.empty() ? nullptr : out;
        gort::select(gort::on_recv(in, store),
                     gort::on_send(out_if_needed, backlog.empty() ? 0 : backlog.front(), [&] { backlog.pop_front(); }));
    }
    out.close();
}

}  // namespace

int main() {
    const gort::chan<int> in;
    const gort::chan<int> out;
    gort::wait_group queue;
    queue.go(queue_without_bound, in, out);

    constexpr int count = 5;
    for (int value = 1; value <= count; ++value) in.send(value);
    in.close();
    std::cout << "queued " << count << " with nobody reading\n";
    for (const int value : out) std::cout << value << '\n';
}
