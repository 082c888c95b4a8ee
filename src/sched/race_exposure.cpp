#include "sched/race_exposure.hpp"

#ifdef GORT_THREAD_SANITIZER

#include <unistd.h>

#include "os/errno_keeper.hpp"
#include "sched/scheduler.hpp"

// NOLINTBEGIN(readability-identifier-naming): the sanitizer exports these, and no header declares them.
extern "C" void AnnotateIgnoreSyncBegin(const char* file, int line);
extern "C" void AnnotateIgnoreSyncEnd(const char* file, int line);
// NOLINTEND(readability-identifier-naming)

namespace gort::detail {

void let_siblings_start() noexcept {
    constexpr unsigned always_held = 200;
    constexpr unsigned later_odds = 100;
    constexpr useconds_t pause_microseconds = 2000;
    constexpr int most_pauses = 50;
    constexpr int calm_pauses = 5;  // A sibling may be on its way into a queue, or out of one.
    static constinit std::atomic<unsigned> started{0};

    const scheduler& home = the_scheduler();
    if (!home.is_shuffled) return;
    const unsigned number = started.fetch_add(1, std::memory_order_relaxed);
    if (number >= always_held && number % later_odds != 0) return;

    const errno_keeper keeper;
    AnnotateIgnoreSyncBegin(__FILE__, __LINE__);
    for (int pauses = 0, calm = 0; pauses < most_pauses && calm < calm_pauses; ++pauses) {
        usleep(pause_microseconds);
        const bool some_wait = home.global_spawned.size() != 0 ||
                               home.staff.any_notable([](const processor& each) { return each.spawned.size() != 0; });
        calm = some_wait ? 0 : calm + 1;
    }
    AnnotateIgnoreSyncEnd(__FILE__, __LINE__);
}

}  // namespace gort::detail

#endif
