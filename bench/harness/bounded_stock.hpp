// bounded_stock.hpp: the textbook use of condition variables, for any runtime that has the standard's interfaces.
#pragma once

#include <mutex>

#include "harness/harness.hpp"

namespace bench {

template <class Mutex, class ConditionVariable>
class bounded_stock {
public:
    /// One timed round. `sum_over(count, work)` must run `work(index)` concurrently and add up the results.
    template <class SumOver>
    number round(const SumOver& sum_over) {
        const number pairs = parameter("pairs");
        const number each = parameter("n") / pairs;
        const number total = sum_over(2 * pairs, [&](number index) {
            number taken = 0;
            for (number value = 0; value < each; ++value) {
                if (index < pairs) {
                    put(value);
                } else {
                    taken += take();
                }
            }
            return taken;
        });
        expect("the sum", total, pairs * sum_below(each));
        return pairs * each;
    }

private:
    void put(number value) {
        std::unique_lock lock(mutex_);
        not_full_.wait(lock, [&] { return stock_.size() < capacity_; });
        stock_.push_back(value);
        lock.unlock();
        not_empty_.notify_one();
    }

    number take() {
        std::unique_lock lock(mutex_);
        not_empty_.wait(lock, [&] { return !stock_.empty(); });
        const number value = stock_.back();
        stock_.pop_back();
        lock.unlock();
        not_full_.notify_one();
        return value;
    }

    number capacity_ = parameter("capacity");
    Mutex mutex_;
    ConditionVariable not_empty_;
    ConditionVariable not_full_;
    std::vector<number> stock_;  // guarded by mutex_
};

}  // namespace bench
