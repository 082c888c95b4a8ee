// footprint.cpp: what goroutines cost while they do nothing, and how computing scales.
#include "support.hpp"

namespace {

using namespace bench;

void idle() {
    with_parked(start_waiter, [] {
        const std::chrono::milliseconds length(parameter("length_ms"));
        report("cpu_percent", 100 * cores_used([=] { gort::sleep_for(length); }));
    });
}

number compute() {
    static const number steps = parameter("steps");
    static const number expected = spin(steps);
    const number goroutines = parameter("goroutines");
    expect("the sum", sum_over_goroutines(goroutines, [](number) { return spin(steps); }), goroutines * expected);
    return goroutines;
}

}  // namespace

int main(int argc, char** argv) {
    run_in_goroutine(argc, argv,
                     {{"parked", [] { measure_parked(start_waiter); }},
                      {"idle", idle},
                      {"sleep", [] { measure_sleeps({}); }},
                      {"compute", timed(compute)}});
}
