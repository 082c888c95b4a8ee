// heavy_load_scenarios.cpp: light work stays quick while every P is busy, and the heavy work loses little by it.
#include <algorithm>
#include <cmath>

#include "scenario.hpp"

namespace simulation::heavy_load_scenarios {

template <int Microseconds>
nanoseconds fixed_length() {
    return std::chrono::microseconds(Microseconds);
}

/// From 30 us to 14 ms, evenly on a logarithmic scale.
nanoseconds mixed_length() {
    return nanoseconds(std::lround(30'000 * std::pow(14'000.0 / 30, static_cast<double>(random_below(1000)) / 1000)));
}

/// Repeats `light_work`, which adds its delay, while one task runs and six wait for each P.
void measure_beside_tasks(nanoseconds (*length)(), nanoseconds bound, const std::function<void(delays&)>& light_work) {
    warm_up();
    delays waits;
    background load;
    run_goroutine([&] {
        for (int stream = 0; stream < 7 * chosen.cores; ++stream) load.add_stream(length);
        gort::sleep_for(15ms);
        const nanoseconds start = now;
        const nanoseconds computed = load.computed();
        while (waits.count() < 60 && now - start < 300ms) light_work(waits);
        expect_at_least("the tasks' throughput, % of the ideal",
                        percent(load.computed() - computed, chosen.cores * (now - start)), 95);
    });
    expect_at_most("the light work's delay, 95th percentile", waits.percentile(95), bound);
    report("the longest", waits.longest());
    expect_at_most("threads", counted.threads, 5 * chosen.cores + 8);
}

template <nanoseconds (*Length)()>
void sleep_beside_tasks() {
    measure_beside_tasks(Length, 300us, [](delays& waits) {
        const nanoseconds due = now + 1ms;
        gort::sleep_for(1ms);
        waits.add_since(due);
    });
}

/// A timer wakes the request, which starts three helpers, which each ask a service.
template <nanoseconds (*Length)()>
void helpers_beside_tasks() {
    const gort::chan<gort::chan<int>> questions;
    gort::wait_group service;
    service.go([&] {
        for (const gort::chan<int>& asker : questions) asker.send(1);
    });
    measure_beside_tasks(Length, 1ms, [&](delays& waits) {
        const nanoseconds due = now + 1ms;
        gort::sleep_for(1ms);
        run_each(3, [&](int /*index*/) {
            const gort::chan<int> answer;
            questions.send(answer);
            static_cast<void>(answer.recv());
        });
        waits.add_since(due);
    });
    questions.close();
}

template <nanoseconds (*Length)()>
void request_beside_tasks() {
    const connection client;
    measure_beside_tasks(Length, 1ms, [&](delays& waits) {
        const nanoseconds arrival = now + random_below(2ms);
        client.send_request_at(arrival);
        client.await_request();
        waits.add_since(arrival);
    });
}

/// Goroutines that block for 600 us and then yield, as they would in a database's driver. There are four for each P.
void short_blocking_calls() {
    constexpr nanoseconds length = 600us;
    const int count = 4 * chosen.cores;
    const nanoseconds start = now + 60ms;  // The runtime has until then to learn.
    constexpr nanoseconds period = 10ms;
    int calls = 0;
    run_each(count, [&](int /*index*/) {
        for (; now < start + period; gort::yield()) {
            blocking_call(length);
            calls += now >= start && now < start + period ? 1 : 0;
        }
    });
    expect_at_least("calls made, % of what plain threads make",
                    percent(calls * (length + cost::timer_slack), count * period), 70);
}

/// The other direction: sleepers that want four times the CPU that there is must leave the tasks a share.
void tasks_beside_timer_flood() {
    warm_up();
    background load;
    for (int stream = 0; stream < 2 * chosen.cores; ++stream) load.add_stream(fixed_length<7000>);
    const nanoseconds start = now;
    const nanoseconds length = std::max<nanoseconds>(800ms / chosen.cores, 30ms);
    run_each(8 * chosen.cores, [&](int /*index*/) {
        for (; now < start + length; compute(80us)) gort::sleep_for(20us);
    });
    expect_at_least("the tasks' share, %", percent(load.computed(), chosen.cores * (now - start)), 15);
}

void sleep_beside_blocked_threads() {
    delays lateness;
    const nanoseconds start = now + 40ms;  // By then there are enough threads.
    run_each(2 * chosen.cores + 1, [&](int index) {
        while (now < start + 40ms) {
            if (index != 0) {
                blocking_call(2ms + random_below(6ms));
                gort::yield();
                continue;
            }
            const nanoseconds due = now + 1ms;
            gort::sleep_for(1ms);
            if (due > start) lateness.add_since(due);
        }
    });
    expect_at_most("a sleep's longest lateness", lateness.longest(), 2500us);
}

/// Tasks are started ten times as fast as they can run.
void spawn_backlog() {
    const nanoseconds length = 10us * chosen.cores;
    const auto most_alive = [&](int count) {
        int alive = 0;
        int most = 0;
        run_goroutine([&] {
            gort::wait_group group;
            for (int started = 0; started < count; ++started, compute(1us)) {
                most = std::max(most, ++alive);
                group.go([&] {
                    compute(length);
                    --alive;
                });
            }
        });
        return most;
    };
    const int few = most_alive(30'000);
    report("the most alive at once, of 30,000", few);
    expect_at_most("of 90,000", most_alive(90'000), 1.3 * few);
}

const bool added = add_scenarios({
    {"sleep_beside_2ms_tasks", sleep_beside_tasks<fixed_length<2000>>},
    {"sleep_beside_7ms_tasks", sleep_beside_tasks<fixed_length<7000>>},
    {"sleep_beside_25ms_tasks", sleep_beside_tasks<fixed_length<25'000>>},
    {"sleep_beside_mixed_tasks", sleep_beside_tasks<mixed_length>},
    {"helpers_beside_mixed_tasks", helpers_beside_tasks<mixed_length>},
    {"helpers_beside_10us_tasks", helpers_beside_tasks<fixed_length<10>>},
    {"helpers_beside_60us_tasks", helpers_beside_tasks<fixed_length<60>>},
    {"helpers_beside_150us_tasks", helpers_beside_tasks<fixed_length<150>>},
    {"helpers_beside_250us_tasks", helpers_beside_tasks<fixed_length<250>>},
    {"request_beside_7ms_tasks", request_beside_tasks<fixed_length<7000>>},
    {"request_beside_mixed_tasks", request_beside_tasks<mixed_length>},
    {"short_blocking_calls", short_blocking_calls},
    {"tasks_beside_timer_flood", tasks_beside_timer_flood},
    {"sleep_beside_blocked_threads", sleep_beside_blocked_threads},
    {"spawn_backlog", spawn_backlog},
});

}  // namespace simulation::heavy_load_scenarios
