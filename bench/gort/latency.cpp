// latency.cpp: light work while every P is kept busy by heavy work, and what that costs the heavy work.
#include <cmath>
#include <thread>

#include "support.hpp"

namespace {

using namespace bench;
using namespace std::chrono_literals;

constexpr number waiting_for_each_proc = 6;

/// Steps of `spin` between `least_steps` and `most_steps`, spread evenly over their logarithms.
number task_length(number index) {
    const auto least = static_cast<double>(parameter("least_steps"));
    const auto most = static_cast<double>(parameter("most_steps"));
    const double fraction = std::fmod(static_cast<double>(index) * 0.6180339887, 1.0);
    return static_cast<number>(least * std::pow(most / least, fraction));
}

/// A stream of fresh goroutines, or of a pool's jobs, for as long as it lives.
class heavy_load {
public:
    heavy_load() {
        tasks_.go([this] { parameter("pool") != 0 ? submit_jobs() : start_tasks(); });
    }
    ~heavy_load() { stops_ = true; }

    /// How many steps a second are done while `during` runs.
    double rate(const body& during) const {
        const number before = steps_done_;
        const auto start = clock::now();
        during();
        return static_cast<double>(steps_done_ - before) / seconds(clock::now() - start);
    }

private:
    void compute(number steps) {
        constexpr number piece = 50'000;
        for (number left = steps; left > 0; left -= std::min(left, piece)) {
            if (spin(std::min(left, piece)) == 0) fail("wrong result: spin gave 0");
            steps_done_.fetch_add(std::min(left, piece), std::memory_order_relaxed);
        }
    }

    void start_tasks() {
        for (number index = 0; !stops_; ++index) {
            places_.send();
            tasks_.go([this, index] {
                compute(task_length(index));
                static_cast<void>(places_.recv());
            });
        }
    }

    void submit_jobs() {
        gort::worker_pool pool(procs(), waiting_for_each_proc * procs());
        for (number index = 0; !stops_; ++index)
            static_cast<void>(pool.submit([this, index] { compute(task_length(index)); }));
    }

    std::atomic<bool> stops_ = false;
    std::atomic<number> steps_done_ = 0;
    gort::chan<void> places_{(waiting_for_each_proc + 1) * procs()};
    gort::wait_group tasks_;
};

/// `sample` does one piece of light work after a sleep of a millisecond, and returns its delay.
void measure_beside_load(const std::function<clock::duration()>& sample) {
    const heavy_load load;
    const std::chrono::milliseconds length(parameter("length_ms"));
    gort::sleep_for(30ms);
    const double alone = load.rate([&] { gort::sleep_for(length / 2); });
    std::vector<clock::duration> delays;
    double beside = 0;
    report("cores", cores_used([&] {
               beside = load.rate([&] {
                   for (const auto end = clock::now() + length; clock::now() < end;) delays.push_back(sample());
               });
           }));
    report("threads", static_cast<double>(thread_count()));
    report("throughput_percent", 100 * beside / alone);
    report_percentiles(std::move(delays));
}

void sleep_beside_tasks() {
    measure_beside_load([] {
        const auto due = clock::now() + 1ms;
        gort::sleep_until(due);
        return clock::now() - due;
    });
}

void helpers_beside_tasks() {
    const gort::chan<gort::chan<number>> service;
    gort::go([service] {
        for (const gort::chan<number>& reply : service) reply.send(1);
    });
    measure_beside_load([&] {
        const auto due = clock::now() + 1ms;
        gort::sleep_until(due);
        const number answers = sum_over_goroutines(3, [&](number) {
            const gort::chan<number> reply(1);
            service.send(reply);
            return received(reply.recv());
        });
        expect("the count of answers", answers, 3);
        return clock::now() - due;
    });
    service.close();
}

void round_trip_beside_tasks() {
    const gort::net::listener listener = gort::net::listen("tcp", "127.0.0.1:0");
    const gort::net::conn client = gort::net::dial("tcp", listener.addr().to_string());
    gort::go([server = listener.accept()] {
        std::error_code error;
        for (std::array<char, 64> buffer{}; server.read(buffer, error) == 1;)
            server.write(std::span(buffer).first(1), error);
    });
    measure_beside_load([&] {
        const auto due = clock::now() + 1ms;
        gort::sleep_until(due);
        std::array<char, 1> byte{'x'};
        client.write(std::span(byte));
        expect("the bytes echoed", client.read(byte), 1);
        return clock::now() - due;
    });
}

/// What a loop does between its steps. suites/latency.py gives these as numbers.
enum class habit { nothing, yields, sleeps, blocks };

void indulge(habit chosen) {
    if (chosen == habit::sleeps) gort::sleep_for(100us);
    if (chosen == habit::blocks) std::this_thread::sleep_for(100us);
    if (chosen == habit::blocks || chosen == habit::yields) gort::yield();
}

/// How far the work that two classes of loops get done is from what their weights promise.
void class_shares() {
    const std::array classes{gort::work_class({.weight = static_cast<int>(parameter("weight"))}),
                             gort::work_class::default_class()};
    const std::array counts{parameter("goroutines"), parameter("default_goroutines") * procs()};
    const std::array habits{static_cast<habit>(parameter("habit")), static_cast<habit>(parameter("default_habit"))};
    const number steps = parameter("steps");
    std::array<std::atomic<number>, 2> done{};
    std::atomic<bool> stops = false;
    gort::wait_group loops;
    for (std::size_t side = 0; side < 2; ++side) {
        for (number index = 0; index < counts[side]; ++index) {
            loops.go({.runs_in = classes[side]}, [&, side] {
                for (; !stops && spin(steps) != 0; indulge(habits[side])) ++done[side];
            });
        }
    }
    gort::sleep_for(std::chrono::milliseconds(parameter("settling_ms")));
    const std::array<number, 2> before{done[0], done[1]};
    gort::sleep_for(1s);
    const double ratio = static_cast<double>(done[0] - before[0]) / static_cast<double>(done[1] - before[1]);
    stops = true;
    report("error_percent", 100 * std::abs(ratio / (static_cast<double>(parameter("weight")) / 100) - 1));
}

}  // namespace

int main(int argc, char** argv) {
    run_in_goroutine(argc, argv,
                     {{"sleep_beside_tasks", sleep_beside_tasks},
                      {"helpers_beside_tasks", helpers_beside_tasks},
                      {"round_trip_beside_tasks", round_trip_beside_tasks},
                      {"class_shares", class_shares}});
}
