// stalls.cpp: the library-heavy work on plain threads, as the floor for goroutines.
#include <thread>

#include "harness/library_work.hpp"

namespace {

void run_on_threads(bench::number count, const bench::body& work) {
    std::vector<std::jthread> threads;
    threads.reserve(count);
    for (bench::number index = 0; index < count; ++index) threads.emplace_back(work);
}

}  // namespace

int main(int argc, char** argv) {
    bench::choose(argc, argv, {{"library_heavy", bench::timed([] { return bench::library_round(run_on_threads); })}})();
}
