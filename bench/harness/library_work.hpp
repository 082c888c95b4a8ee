// library_work.hpp: work that spends its time inside the locks of libc and libstdc++.
//
// Goroutines and plain threads run this same code, so the two differ only in who schedules them.
#pragma once

#include "harness/harness.hpp"

namespace bench {

/// One timed round. `run_all(count, work)` must call `work` from `count` goroutines or threads, and join them.
number library_round(const std::function<void(number, const body&)>& run_all);

}  // namespace bench
