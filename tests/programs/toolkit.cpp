// toolkit.cpp: uses of stages and signal sets that end or configure a whole process. The argument chooses one.
#include <pthread.h>
#include <unistd.h>
#include <gort/gort.hpp>

#include <csignal>
#include <stdexcept>
#include <string_view>

int main(int argc, char** argv) {
    const std::string_view mode = argc > 1 ? argv[1] : "";
    if (mode == "failing_stage") {
        const auto fail = [](const gort::send_chan<int>& /*out*/) { throw std::runtime_error("bad record"); };
        gort::produce<int>(gort::background(), fail).recv();
    } else if (mode == "blocked_signal") {
        sigset_t blocked{};
        sigemptyset(&blocked);
        sigaddset(&blocked, SIGTERM);
        pthread_sigmask(SIG_BLOCK, &blocked, nullptr);
        static const gort::signal_set signals({SIGTERM});
        kill(getpid(), SIGTERM);
        return gort::run([] { return signals.chan().recv(); }) == SIGTERM ? 0 : 1;
    } else if (mode == "signal_after_set") {
        static_cast<void>(gort::signal_set({SIGTERM}));
        std::raise(SIGTERM);
    }
    return 2;
}
