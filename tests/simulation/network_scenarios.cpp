// network_scenarios.cpp: servers whose short requests keep every P busy, so that each keeps its connections' events.
#include <sched.h>

#include <algorithm>
#include <utility>

#include "scenario.hpp"

namespace simulation::network_scenarios {

/// Twelve connections for each P, on each of which the next request comes soon after the answer.
class full_load {
public:
    static constexpr nanoseconds service = 5us;

    /// Requests count from `start`, by when the connections have found their Ps.
    void run() {
        run_each(12 * chosen.cores, [&](int /*index*/) {
            const connection client;
            for (int former_core = -1; now < start + length;) {
                const nanoseconds arrival = now + 5us + random_below(10us);
                client.send_request_at(arrival);
                client.await_request(timeout);
                const int core = sched_getcpu();
                const bool has_stayed = std::exchange(former_core, core) == core;
                if (arrival >= start) waits.add_since(arrival);
                if (arrival >= start && has_stayed) ++stays;
                before_answer();
                compute(service);
            }
            after_last(client);
        });
    }

    const nanoseconds start = now + 4ms + chosen.cores * 100us;
    const nanoseconds length = std::max<nanoseconds>(80ms / chosen.cores, 2ms);
    std::function<void()> before_answer = [] {};
    std::function<void(const connection&)> after_last = [](const connection& /*client*/) {};
    std::optional<nanoseconds> timeout;
    delays waits;
    int stays = 0;
};

void server_at_full_load() {
    warm_up();
    full_load load;
    load.run();
    const auto served = static_cast<int>(load.waits.count());
    // One read takes the request, and another finds that there is no more.
    constexpr nanoseconds request = full_load::service + 2 * (cost::system_call + cost::transfer);
    expect_at_least("requests served, % of the ideal", percent(served * request, chosen.cores * load.length), 75);
    // Past 32 Ps, several share each set.
    const double best_share = std::min(32.0 / chosen.cores, 1.0);
    expect_at_least("requests served on the same core as the one before, %", 100.0 * load.stays / served,
                    70 * best_share);
    expect_at_most("a request's wait, 99th percentile", load.waits.percentile(99), 1ms);
}

/// One request in the midst of the load takes long, on a P that has been keeping the events of others.
void connections_of_stalled_p() {
    warm_up();
    full_load load;
    if (random_below(2) == 0) load.timeout = 10s;  // The timers on the stalled P then need a watcher.
    bool has_stalled = false;
    load.before_answer = [&] {
        if (now >= load.start && !std::exchange(has_stalled, true)) compute(load.length);
    };
    load.run();
    expect_at_most("a request's longest wait", load.waits.longest(), 1ms);
}

/// A plain thread has no P, so its descriptor stays in the common set.
void request_beside_full_load() {
    warm_up();
    full_load load;
    gort::wait_group server;
    server.go([&] { load.run(); });
    delays waits;
    const connection client;
    // After its long run this thread may wait a tick for a core, which is the kernel's doing. That wake-up is not
    // timed.
    gort::sleep_for(10us);
    while (now < load.start + load.length) {
        const nanoseconds arrival = now + random_below(500us);
        client.send_request_at(arrival);
        client.await_request();
        waits.add_since(arrival);
    }
    expect_at_most("a plain thread's longest wait", waits.longest(), 1ms);
}

/// The connections stay in the sets of their Ps when those fall asleep.
void connections_of_idle_ps() {
    warm_up();
    full_load load;
    delays waits;
    load.after_last = [&](const connection& client) {
        const nanoseconds arrival = now + 10ms + random_below(chosen.cores * 2ms);
        client.send_request_at(arrival);
        client.await_request();
        waits.add_since(arrival);
    };
    load.run();
    expect_at_most("a later request's longest wait", waits.longest(), 400us);
    report("its median", waits.percentile(50));
}

const bool added = add_scenarios({
    {"server_at_full_load", server_at_full_load},
    {"connections_of_stalled_p", connections_of_stalled_p},
    {"request_beside_full_load", request_beside_full_load},
    {"connections_of_idle_ps", connections_of_idle_ps},
});

}  // namespace simulation::network_scenarios
