// soak SECONDS SEED PROCS...: shares the time among those numbers of Ps, and fails on a wrong count, a hang or growth.
//
// The time is cut into bouts, each with a crowd of its own size that does its own subset of the deeds: a few actors
// with a few deeds reach states, such as a P running alone, that everything at once never does. What the process holds
// is measured between bouts.
#include <malloc.h>

#include <algorithm>
#include <cinttypes>
#include <filesystem>
#include <fstream>
#include <span>

#include "soak/crowd.hpp"
#include "soak/deeds.hpp"
#include "support/descriptors.hpp"
#include "support/scale.hpp"

namespace gort::test {
namespace {

constexpr int patience_tenths = 1500;
constexpr int longest_bout_tenths = 30;
constexpr int fewest_bouts = 3;

struct holdings {
    std::size_t descriptors = 0;
    std::size_t threads = 0;
    std::size_t mappings = 0;
    std::size_t heap_kib = 0;
    std::size_t resident_kib = 0;
};

std::size_t count_entries(const char* folder) {
    return static_cast<std::size_t>(std::distance(std::filesystem::directory_iterator(folder), {}));
}

holdings measure() {
    holdings now{.descriptors = static_cast<std::size_t>(count_descriptors()),
                 .threads = count_entries("/proc/self/task")};
    std::ifstream maps("/proc/self/maps");
    for (std::string line; std::getline(maps, line);) ++now.mappings;
    if (under_sanitizer) return now;  // Its allocator keeps what is freed.
    malloc_trim(0);
    const struct mallinfo2 heap = mallinfo2();
    now.heap_kib = (heap.uordblks + heap.hblkhd) / 1024;
    std::size_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages >> pages;
    now.resident_kib = pages * static_cast<std::size_t>(getpagesize()) / 1024;
    return now;
}

template <class Condition>
void await(const char* what, Condition holds) {
    for (int waited = 0; !holds(); ++waited) {
        std::this_thread::sleep_for(std::chrono::milliseconds(10));
        if (waited < 10 * patience_tenths) continue;
        dprintf(STDERR_FILENO, "not so: %s\n", what);
        crowd::dump_and_abort();
    }
}

/// Pools swell and shrink with the load, so growth means that the whole last third lies above the whole first.
void require_flat(std::span<const holdings> history, const char* what, std::size_t holdings::* field,
                  std::size_t slack) {
    const std::size_t third = history.size() / 3;
    const auto [early_least, early_most] = std::ranges::minmax(history.first(third), {}, field);
    const auto [late_least, late_most] = std::ranges::minmax(history.last(third), {}, field);
    std::printf("  %s: %zu to %zu in the first third, %zu to %zu in the last\n", what, early_least.*field,
                early_most.*field, late_least.*field, late_most.*field);
    require(late_least.*field <= early_most.*field + slack, "that stays flat");
}

class soak {
public:
    explicit soak(std::uint64_t seed) : random_(seed) {}

    void run_at(int procs, int tenths) {
        set_max_procs(procs);
        const int bouts = std::max(tenths / longest_bout_tenths, fewest_bouts);
        std::vector<holdings> history;
        history.reserve(static_cast<std::size_t>(bouts));
        std::uint64_t rounds = 0;
        for (int bout = 0; bout < bouts; ++bout) {
            rounds += draw_crowd(bout % 3 == 0, tenths / bouts).run();
            await("every goroutine ends", [] { return num_goroutines() == 0; });
            history.push_back(measure());
            if (bout % 20 == 19) std::printf("%d Ps: %d of %d bouts\n", procs, bout + 1, bouts);
        }
        std::printf("%d Ps: %" PRIu64 " deeds in %d bouts, and no goroutine left over\n", procs, rounds, bouts);
        // In a run of seconds the pools and the cache of symbols are still filling.
        const std::size_t lenience = bouts < 30 ? 16 : 1;
        require_flat(history, "descriptors", &holdings::descriptors, 0);
        require_flat(history, "threads", &holdings::threads, 4 * lenience);
        if (under_sanitizer) return;
        require_flat(history, "mappings", &holdings::mappings, 64 * lenience);
        require_flat(history, "heap in KiB", &holdings::heap_kib, 256 * lenience);
        require_flat(history, "resident KiB", &holdings::resident_kib, 8192 * lenience);
    }

private:
    int below(unsigned bound) { return static_cast<int>(random_() % bound); }

    crowd draw_crowd(bool with_everything, int tenths) {
        crowd drawn{
            .deeds = actor::ordinary_deeds(), .seed = random_(), .tenths = tenths, .most_idle_tenths = patience_tenths};
        for (const auto& more : {synchronisation_deeds(), runtime_deeds(), coroutine_deeds(), network_deeds()}) {
            drawn.deeds.insert(drawn.deeds.end(), more.begin(), more.end());
        }
        if (with_everything) return drawn;
        std::ranges::shuffle(drawn.deeds, random_);
        drawn.deeds.resize(std::size_t{2} << below(4));
        drawn.goroutines = 1 << below(5);
        drawn.threads = below(2);
        return drawn;
    }

    std::mt19937_64 random_;
};

}  // namespace
}  // namespace gort::test

int main(int count, char** arguments) {
    gort::test::require(count >= 4, "the arguments are SECONDS SEED PROCS...");
    std::setvbuf(stdout, nullptr, _IOLBF, 0);
    std::printf("seed %s\n", arguments[2]);
    const int tenths = static_cast<int>(10 * std::stod(arguments[1])) / (count - 3);
    gort::test::soak test(std::stoull(arguments[2]));
    for (int index = 3; index < count; ++index) test.run_at(std::stoi(arguments[index]), tenths);
    std::puts("passed");
}
