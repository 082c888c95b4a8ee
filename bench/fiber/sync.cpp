// sync.cpp: the twins of ../gort/sync.cpp for the two primitives that Boost.Fiber has.
#include "harness/bounded_stock.hpp"
#include "support.hpp"

namespace {

using namespace bench;

number contended_mutex() {
    const number count = parameter("goroutines");
    const number each = parameter("n") / count;
    fibers::mutex mutex;
    number counter = 0;
    const number steps = sum_over_fibers(count, [&](number) {
        for (number turn = 0; turn < each; ++turn) {
            const std::lock_guard lock(mutex);
            ++counter;
        }
        return each;
    });
    expect("the counter", counter, steps);
    return steps;
}

number condition_variable() {
    return bounded_stock<fibers::mutex, fibers::condition_variable>().round(
        [](number count, const auto& work) { return sum_over_fibers(count, work); });
}

}  // namespace

int main(int argc, char** argv) {
    run_in_fiber(argc, argv, {{"mutex", timed(contended_mutex)}, {"condition_variable", timed(condition_variable)}});
}
