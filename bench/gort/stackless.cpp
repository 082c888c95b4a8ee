// stackless.cpp: cases of core.cpp and footprint.cpp, with coroutines in place of goroutines that keep a stack.
#include <gort/co.hpp>

#include <array>

#include "support.hpp"

namespace {

using namespace bench;
using channel = gort::chan<number>;
using gort::co::task;

task<void> wait_in_crowd(crowd* all) {
    ++all->arrived;
    static_cast<void>(co_await gort::co::recv(all->release));
    ++all->left;
}

task<void> store(number* slot, number value, gort::wait_group* finished) {
    *slot = value;
    finished->done();
    co_return;
}

number spawn() {
    return spawn_round(
        [](number& slot, number value, gort::wait_group& finished) { gort::go(store(&slot, value, &finished)); });
}

task<void> answer(channel in, channel out) {
    while (true) {
        const auto value = co_await gort::co::recv(in);
        if (!value) co_return;
        co_await gort::co::send(out, *value + 1);
    }
}

task<number> ping_pong() {
    const number trips = parameter("n");
    const channel ping;
    const channel pong;
    gort::go(answer(ping, pong));
    number token = 0;
    for (number trip = 0; trip < trips; ++trip) {
        co_await gort::co::send(ping, token);
        token = received(co_await gort::co::recv(pong));
    }
    ping.close();
    expect("the token", token, trips);
    co_return trips;
}

task<void> produce(channel out, number count) {
    for (number value = 0; value < count; ++value) co_await gort::co::send(out, value);
}

task<number> select_four() {
    const number capacity = parameter("capacity");
    const std::array inputs{channel(capacity), channel(capacity), channel(capacity), channel(capacity)};
    expect("the count of cases", parameter("cases"), inputs.size());
    const number each = parameter("n") / inputs.size();
    for (const auto& input : inputs) gort::go(produce(input, each));
    number total = 0;
    std::optional<number> value;
    for (number count = 0; count < each * inputs.size(); ++count) {
        co_await gort::co::select(gort::on_recv(inputs[0], value), gort::on_recv(inputs[1], value),
                                  gort::on_recv(inputs[2], value), gort::on_recv(inputs[3], value));
        total += received(value);
    }
    expect("the sum", total, inputs.size() * sum_below(each));
    co_return each* inputs.size();
}

task<void> skynet_node(channel parent, number first, number leaves) {
    number total = first;
    if (leaves > 1) {
        const channel children(10);
        for (number child = 0; child < 10; ++child) {
            gort::go(skynet_node(children, first + (child * leaves / 10), leaves / 10));
        }
        total = 0;
        for (number child = 0; child < 10; ++child) total += received(co_await gort::co::recv(children));
    }
    co_await gort::co::send(parent, total);
}

task<number> skynet() {
    const number leaves = parameter("leaves");
    const channel result(1);
    co_await skynet_node(result, 0, leaves);
    expect("the sum", received(co_await gort::co::recv(result)), sum_below(leaves));
    co_return leaves;
}

body timed_task(task<number> (*round)()) {
    return timed([round] { return gort::run(round()); });
}

}  // namespace

int main(int argc, char** argv) {
    run_in_goroutine(argc, argv,
                     {{"parked", [] { measure_parked([](crowd& all) { gort::go(wait_in_crowd(&all)); }); }},
                      {"spawn", timed(spawn)},
                      {"ping_pong", timed_task(ping_pong)},
                      {"select", timed_task(select_four)},
                      {"skynet", timed_task(skynet)}});
}
