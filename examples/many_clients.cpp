// many_clients.cpp: 100,000 simulated clients send heartbeats until the server has heard each of them three times.
// They wait without stacks, so all fit in 128 MB.
#include <gort/co.hpp>

#include <chrono>
#include <iostream>
#include <vector>

#include "demo/memory.hpp"

namespace {

using namespace std::chrono_literals;
namespace co = gort::co;

constexpr int client_count = 100'000;
constexpr int beats_wanted = 3;
constexpr std::int64_t memory_limit = 128'000'000;

co::task<void> client(const gort::context& ctx, gort::send_chan<int> heartbeats, int number) {
    const auto period = 300ms + (number % 100 * 1ms);
    for (;;) {
        co_await co::sleep_for(period);
        if (ctx.err()) co_return;
        co_await co::send(heartbeats, number);
    }
}

}  // namespace

int main() {
    const gort::chan<int> heartbeats(1024);
    const gort::cancel_source service = gort::with_cancel(gort::background());
    gort::wait_group launcher;
    launcher.go([&] {
        gort::wait_group clients;
        for (int number = 0; number < client_count; ++number) clients.go(client(service.context(), heartbeats, number));
        clients.wait();
        heartbeats.close();
    });

    // The server is an ordinary goroutine: there is only one, so its stack does not matter.
    const int steady = gort::run([&] {
        std::vector<int> beats(client_count);
        int count = 0;
        for (const int number : heartbeats) {
            if (++beats[number] == beats_wanted && ++count == client_count) service.cancel();
        }
        return count;
    });

    const std::int64_t peak = demo::own_bytes("VmHWM:");
    std::cout << steady << " clients sent " << beats_wanted << " heartbeats or more\n";
    std::cerr << "resident memory at its peak: " << peak / 1'000'000 << " MB\n";
    return peak < memory_limit ? 0 : 1;
}
