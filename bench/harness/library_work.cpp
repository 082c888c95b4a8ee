// library_work.cpp: malloc, stdio, std::mutex and exceptions, with the stream and the mutex shared by all workers.
#include "harness/library_work.hpp"

#include <cstdio>
#include <memory>
#include <mutex>
#include <stdexcept>

namespace bench {
namespace {

constexpr number steps_for_each_throw = 16;

struct close_file {
    void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
};

struct shared_state {
    std::unique_ptr<std::FILE, close_file> sink{std::fopen("/dev/null", "we")};
    std::mutex mutex;
    number total = 0;   // guarded by mutex
    number caught = 0;  // guarded by mutex
};

void work(shared_state& state, number steps) {
    for (number step = 0; step < steps; ++step) {
        const std::string line(64 + (step % 2048), 'x');  // reaches past the sizes that malloc caches for each thread
        if (std::fputs(line.c_str(), state.sink.get()) < 0) fail("cannot write to /dev/null");
        try {
            const std::lock_guard lock(state.mutex);
            state.total += step;
            if ((step + 1) % steps_for_each_throw == 0) throw std::runtime_error(line);
        } catch (const std::runtime_error&) {
            const std::lock_guard lock(state.mutex);
            ++state.caught;
        }
    }
}

}  // namespace

number library_round(const std::function<void(number, const body&)>& run_all) {
    const number workers = parameter("workers");
    const number steps = parameter("steps");
    shared_state state;
    if (!state.sink) fail("cannot open /dev/null");
    run_all(workers, [&] { work(state, steps); });
    expect("the total", state.total, workers * sum_below(steps));
    expect("the count of exceptions", state.caught, workers * (steps / steps_for_each_throw));
    return workers * steps;
}

}  // namespace bench
