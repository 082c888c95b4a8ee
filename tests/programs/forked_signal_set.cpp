// forked_signal_set.cpp: forks with a signal set in hand, and prints how the child ended. The argument says what the
// child does.
#include <sys/wait.h>
#include <unistd.h>
#include <gort/signal_set.hpp>

#include <csignal>
#include <cstdio>
#include <optional>

#include "support/modes.hpp"

namespace {

std::optional<gort::signal_set> signals;

void receive() {
    std::raise(SIGTERM);
    signals->chan().recv();  // NOLINT(bugprone-unchecked-optional-access)
}

void destroy() {
    signals.reset();
    std::raise(SIGTERM);
}

}  // namespace

int main(int argc, char** argv) {
    signals.emplace({SIGTERM});
    const pid_t child = fork();
    if (child == 0) {
        gort::test::run_mode(argc > 1 ? argv[1] : "", {{"receive", receive}, {"destroy", destroy}});
        _exit(0);
    }
    int status = 0;
    waitpid(child, &status, 0);
    std::printf("%d", WIFSIGNALED(status) ? WTERMSIG(status) : 0);
}
