// Changes the process's signal handlers or limits in the way that MODE names, and checks what the runtime makes of it.
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <set>
#include <string>
#include <thread>

#include <gort/gort.hpp>

#include "support/modes.hpp"

namespace {

using namespace std::chrono_literals;
using gort::test::require;

int count_workers() {
    int count = 0;
    for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
        std::string name;
        std::getline(std::ifstream(task.path() / "comm"), name);
        count += name == "gort worker" ? 1 : 0;
    }
    return count;
}

/// On one P, so it returns only if the P is taken from the hogs.
void sleep_beside_hogs() {
    gort::set_max_procs(1);
    std::atomic<bool> stop{false};
    gort::wait_group group;
    for (int each = 0; each < 2; ++each) {
        group.go([&] {
            while (!stop) {
            }
        });
    }
    gort::run([] { gort::sleep_for(50ms); });
    stop = true;
}

std::atomic<int> own_signals{0};
std::atomic<int> other_signals{0};
struct sigaction replaced;

void handle(int number, void (*handler)(int, siginfo_t*, void*)) {
    struct sigaction action{};
    action.sa_sigaction = handler;
    action.sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK;
    sigaction(number, &action, &replaced);
}

void count_signal(int /*number*/, siginfo_t* information, void* /*context*/) {
    ++(information->si_code == SI_TIMER ? other_signals : own_signals);
}

void raise_urgent_signals() {
    sleep_beside_hogs();
    raise(SIGURG);
    gort::run(raise, SIGURG);
    require(own_signals == 2, "the program's handler gets the program's signals");
}

void urgent_handler_first() {
    handle(SIGURG, count_signal);
    raise_urgent_signals();
    require(other_signals == 0, "it gets none of the runtime's");
}

void urgent_handler_later() {
    gort::run([] {});
    handle(SIGURG, count_signal);
    raise_urgent_signals();
}

void urgent_handler_that_chains() {
    gort::run([] {});
    handle(SIGURG, [](int number, siginfo_t* information, void* context) {
        count_signal(number, information, context);
        replaced.sa_sigaction(number, information, context);
    });
    // A thread's alarm is set again only once the runtime has seen it ring.
    while (other_signals <= 2 * count_workers()) sleep_beside_hogs();
}

char* trap = nullptr;

void open_trap(int /*number*/, siginfo_t* information, void* /*context*/) {
    require(information->si_addr == trap, "the handler is told the address");
    mprotect(trap, 1, PROT_READ | PROT_WRITE);
    ++own_signals;
}

void fault_twice() {
    const auto fault = [] {
        trap = static_cast<char*>(mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
        *static_cast<volatile char*>(trap) = 1;
    };
    gort::run(fault);
    fault();
    require(own_signals == 2, "the program's handler gets the faults");
}

void fault_handler_first() {
    handle(SIGSEGV, open_trap);
    fault_twice();
}

void fault_handler_later() {
    gort::run([] {});
    handle(SIGSEGV, open_trap);
    fault_twice();
}

void run_without_preemption() {
    gort::set_max_procs(1);
    std::atomic<bool> has_started{false};
    std::atomic<bool> second_has_run{false};
    gort::wait_group group;
    group.go([&] {
        has_started = true;
        for (const auto end = gort::now() + 60ms; gort::now() < end;) {
        }
        // A page fault, or a sanitizer's lock, blocks its thread as any call does.
        require(!second_has_run || gort::debug::stats().handoffs > 0, "nothing overtakes it");
    });
    while (!has_started) std::this_thread::yield();
    group.go([&] { second_has_run = true; });
    group.wait();

    struct sigaction present{};
    sigaction(SIGURG, nullptr, &present);
    require(present.sa_handler == SIG_DFL, "SIGURG is left alone");

    std::promise<void> fed;
    std::future<void> food = fed.get_future();
    group.go([&] {
        gort::after_func(1ms, [own = std::move(fed)]() mutable { own.set_value(); });
        food.wait();  // A blocked thread still loses its P.
    });
    group.wait();
}

/// Asks for more threads than there can be, for long enough to be refused several times.
void crowd_threads(int most) {
    gort::set_max_procs(1);
    std::atomic<int> finished{0};
    gort::wait_group group;
    for (int each = 0; each < 12; ++each) {
        group.go([&] {
            usleep(most * 25'000);
            require(count_workers() <= most, "the limit holds");
            ++finished;
        });
    }
    group.wait();
    require(finished == 12, "all finish");
}

void reach_own_limit() {
    require(gort::set_max_threads(3) == 10'000 && gort::set_max_threads(0) == 3, "the setter returns the old limit");
    crowd_threads(3);
    gort::set_max_threads(20);
    pthread_barrier_t everyone;
    pthread_barrier_init(&everyone, nullptr, 10);
    gort::wait_group group;
    for (int each = 0; each < 10; ++each) group.go(pthread_barrier_wait, &everyone);
}

void reach_system_limit() {
    gort::set_max_procs(1);
    gort::run([] {});
    constexpr uid_t nobody = 65534;
    if (geteuid() == 0) require(setuid(nobody) == 0, "root, whom the limit does not bind, can be given up");
    const rlimit none{};
    require(setrlimit(RLIMIT_NPROC, &none) == 0, "the limit can be set");
    // This counts a worker that is on its way, and has no name yet.
    constexpr int service_threads = 2;
    crowd_threads(static_cast<int>(gort::debug::stats().threads) - service_threads);
    _exit(0);  // The leak checker would need a thread.
}

void retire_spare_threads() {
    gort::set_max_procs(2);
    constexpr int crowd = 30;
    pthread_barrier_t everyone;
    pthread_barrier_init(&everyone, nullptr, crowd);
    gort::wait_group group;
    for (int each = 0; each < crowd; ++each) group.go(pthread_barrier_wait, &everyone);
    group.wait();
    require(count_workers() >= crowd, "each had a thread");
    // A trickle of work must not keep them all alive.
    for (int tenths = 0; count_workers() > 4; ++tenths) {
        require(tenths < 100, "spare threads retire within 10 s");
        gort::run([] { gort::sleep_for(100ms); });
    }
    sleep_beside_hogs();
}

void follow_affinity() {
    cpu_set_t all;
    sched_getaffinity(0, sizeof(all), &all);
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    const int at_first = gort::max_procs();
    const auto await_procs = [](int wanted) {
        while (gort::max_procs() != wanted) gort::run([] { gort::sleep_for(10ms); });
    };
    sched_setaffinity(0, sizeof(one), &one);
    await_procs(1);
    sched_setaffinity(0, sizeof(all), &all);
    await_procs(at_first);
}

}  // namespace

int main(int /*count*/, char** arguments) {
    gort::test::run_mode(arguments[1], {{"urgent_first", urgent_handler_first},
                                        {"urgent_later", urgent_handler_later},
                                        {"urgent_chained", urgent_handler_that_chains},
                                        {"fault_first", fault_handler_first},
                                        {"fault_later", fault_handler_later},
                                        {"no_preemption", run_without_preemption},
                                        {"own_limit", reach_own_limit},
                                        {"system_limit", reach_system_limit},
                                        {"retire", retire_spare_threads},
                                        {"affinity", follow_affinity}});
}
