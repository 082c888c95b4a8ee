// heartbeat.cpp: a worker shows that it is alive, and its supervisor notices when it no longer is.
#include <gort/gort.hpp>

#include <chrono>
#include <iostream>

using namespace std::chrono_literals;

int main() {
    gort::group workers;
    const auto pulses = gort::produce<void>(workers, [&](const gort::send_chan<void>& pulse) {
        const gort::ticker rhythm(5ms);
        for (int beat = 0; beat < 3; ++beat) {
            rhythm.chan().recv(workers.context());
            pulse.send();
        }
        gort::sleep_for(workers.context(), 1h);  // It hangs.
    });

    for (bool is_alive = true; is_alive;) {
        gort::select(gort::on_recv(pulses, [] { std::cout << "pulse\n"; }),
                     gort::on_timeout(2s, [&] { is_alive = false; }));
    }
    std::cout << "the worker is stuck\n";
}
