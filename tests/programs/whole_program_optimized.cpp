// Built with -O3 -flto: errno and the wrapped locks stay right when a goroutine changes thread.
#include <unistd.h>

#include <cerrno>
#include <mutex>
#include <string>

#include <gort/gort.hpp>

#include "support/migration.hpp"
#include "support/modes.hpp"

namespace {

using gort::test::migration;
using gort::test::require;

void check_errno(int own) {
    migration mover;
    for (int round = 0; round < 20; ++round) {
        errno = own;
        mover.force();
        require(errno == own, "errno follows the goroutine");

        errno = 0;
        mover.force();
        require(close(-1) == -1 && errno == EBADF, "errno is read on the new thread");
    }
}

/// std::stol uses errno, inline.
void check_conversion() {
    migration mover;
    const std::string huge(40, '9');
    int refusals = 0;
    for (int round = 0; round < 20; ++round) {
        try {
            require(std::stol(round % 2 == 0 ? huge : "7") == 7, "an overflow is noticed");
        } catch (const std::out_of_range&) {
            ++refusals;
        }
        mover.force();
    }
    require(refusals == 10, "only an overflow is refused");
}

void check_locks() {
    migration mover;
    static const bool moved_in_initialiser = mover.attempt();
    require(!moved_in_initialiser, "a static initialiser is seen");
    static std::recursive_mutex lock;
    const std::lock_guard held(lock);
    require(!mover.attempt(), "a recursive mutex is seen");
}

}  // namespace

int main() {
    gort::set_max_procs(1);
    gort::wait_group group;
    for (int own = 1; own <= 4; ++own) group.go(check_errno, own);
    group.go(check_conversion);
    group.wait();
    gort::run(check_locks);
}
