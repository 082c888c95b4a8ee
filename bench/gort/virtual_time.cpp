// virtual_time.cpp: how long a test waits for a day to pass.
#include <gort/testing.hpp>

#include "support.hpp"

namespace {

using namespace bench;
using namespace std::chrono_literals;

number virtual_day() {
    gort::testing::virtual_time([] {
        const auto start = gort::now();
        gort::ticker minutes(1min);
        number ticks = 0;
        while (received(minutes.chan().recv()) - start <= 24h) ++ticks;
        expect("the count of ticks", ticks, 24h / 1min);
    });
    return 1;
}

}  // namespace

int main(int argc, char** argv) {
    run_in_goroutine(argc, argv, {{"virtual_day", timed(virtual_day)}});
}
