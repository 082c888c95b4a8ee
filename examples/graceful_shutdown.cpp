// graceful_shutdown.cpp: on a signal, takes no more work, and gives what it has taken some time to finish.
#include <gort/gort.hpp>

#include <atomic>
#include <chrono>
#include <csignal>
#include <iostream>
#include <system_error>

using namespace std::chrono_literals;

int main() {
    const gort::signal_set signals({SIGINT, SIGTERM});
    const gort::chan<std::chrono::milliseconds> jobs(8);
    std::atomic<int> finished = 0;

    gort::group workers;
    for (int worker = 0; worker < 3; ++worker) {
        workers.go([&] {
            for (const auto length : jobs) {
                gort::sleep_for(workers.context(), length);
                ++finished;
            }
        });
    }
    for (int job = 0; job < 6; ++job) jobs.send(10ms);

    std::raise(SIGTERM);  // In place of whoever stops the program.
    std::cout << "stopping on signal " << signals.chan().recv().value_or(0) << '\n';
    jobs.close();

    try {
        const auto grace = gort::with_timeout(gort::background(), 30s);
        workers.wait(grace.context());
    } catch (const std::system_error&) {
        std::cout << "out of time\n";  // The group's destructor cancels the rest.
    }
    std::cout << "finished " << finished << " jobs\n";
}
