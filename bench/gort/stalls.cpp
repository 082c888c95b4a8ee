// stalls.cpp: goroutines that compute or block without telling the runtime, and what the others suffer for it.
#include <unistd.h>

#include <algorithm>
#include <ctime>

#include "harness/library_work.hpp"
#include "support.hpp"

namespace {

using namespace bench;
using stop_flag = std::atomic<bool>;

/// Runs `neighbour(stop)` in `count` goroutines for as long as `meanwhile` lasts, and returns their results.
std::vector<number> beside(number count, number (*neighbour)(const stop_flag&), const body& meanwhile) {
    stop_flag stop = false;
    std::vector<number> results(count);
    gort::wait_group started;
    gort::wait_group neighbours;
    started.add(static_cast<int>(count));
    for (number index = 0; index < count; ++index) {
        neighbours.go([&, index] {
            started.done();
            results[index] = neighbour(stop);
        });
    }
    started.wait();
    meanwhile();
    stop = true;
    neighbours.wait();
    expect("the count of neighbours that never ran", static_cast<number>(std::ranges::count(results, 0U)), 0);
    return results;
}

number loop_without_calls(const stop_flag& stop) {
    number turns = 0;
    while (!stop.load(std::memory_order_relaxed)) ++turns;
    return turns;
}

number sleep_in_kernel(const stop_flag& stop) {
    number turns = 0;
    for (const timespec length{0, 50'000'000}; !stop; ++turns) {
        if (nanosleep(&length, nullptr) != 0) fail("wrong result: nanosleep was interrupted");
    }
    return turns;
}

void lateness_beside(number (*neighbour)(const stop_flag&)) {
    beside(parameter("for_each_proc") * procs(), neighbour,
           [] { measure_sleeps(std::chrono::microseconds(parameter("sleep_us"))); });
}

void blocked_burst() {
    const number goroutines = parameter("goroutines");
    const auto length = static_cast<useconds_t>(parameter("sleep_us"));
    const auto start = clock::now();
    const number slept = sum_over_goroutines(goroutines, [=](number) { return usleep(length) == 0 ? 1U : 0U; });
    const auto elapsed = clock::now() - start;
    expect("the count of whole sleeps", slept, goroutines);
    report("seconds", seconds(elapsed));
}

void fair_loops() {
    const auto turns = beside(parameter("goroutines"), loop_without_calls, [] {
        report("cores", cores_used([] { gort::sleep_for(std::chrono::milliseconds(parameter("length_ms"))); }));
    });
    const auto [least, most] = std::ranges::minmax(turns);
    report("spread", static_cast<double>(most) / static_cast<double>(least));
}

void run_on_goroutines(number count, const body& work) {
    gort::wait_group workers;
    for (number index = 0; index < count; ++index) workers.go(work);
    workers.wait();
}

void long_tasks() {
    const number goroutines = parameter("goroutines");
    const number steps = parameter("steps");
    number expected = 0;
    std::vector<clock::duration> alone(15);
    for (auto& sample : alone) {
        const auto start = clock::now();
        expected = spin(steps);
        sample = clock::now() - start;
    }
    std::ranges::sort(alone);
    const double ideal =
        seconds(alone[alone.size() / 2]) * static_cast<double>(goroutines) / static_cast<double>(procs());

    std::vector<number> threads(goroutines);
    const auto start = clock::now();
    const number total = sum_over_goroutines(goroutines, [&](number index) {
        const number result = spin(steps);
        threads[index] = thread_count();
        return result;
    });
    const auto elapsed = clock::now() - start;
    expect("the sum", total, goroutines * expected);
    report("over_ideal", seconds(elapsed) / ideal);
    report("threads", static_cast<double>(std::ranges::max(threads)));
}

}  // namespace

int main(int argc, char** argv) {
    run_in_goroutine(argc, argv,
                     {{"sleep_beside_loops", [] { lateness_beside(loop_without_calls); }},
                      {"sleep_beside_blocked", [] { lateness_beside(sleep_in_kernel); }},
                      {"blocked_burst", blocked_burst},
                      {"fair_loops", fair_loops},
                      {"library_heavy", timed([] { return library_round(run_on_goroutines); })},
                      {"long_tasks", long_tasks}});
}
