// callers.hpp: runs one test body from a plain thread and then from a goroutine.
//
// ctest gives each test a process of its own, so the plain thread's turn is also the first use of gort.
#pragma once

#include <gtest/gtest.h>
#include <gort/gort.hpp>

#include <chrono>

#include "support/procs.hpp"

namespace gort::test {

inline void from_both_callers(void (*body)()) {
    {
        SCOPED_TRACE("from a plain thread");
        body();
    }
    if (!::testing::Test::HasFailure()) gort::run(body);
}

/// For a state that nothing signals, such as another goroutine having parked. The watchdog bounds it.
template <class Condition>
void poll_until(Condition holds) {
    while (!holds()) gort::sleep_for(std::chrono::microseconds(100));
}

}  // namespace gort::test

#define GORT_TEST_FROM_BOTH_CALLERS(kind, suite, name)          \
    static void suite##_##name##_call();                        \
    kind(suite, name) {                                         \
        ::gort::test::from_both_callers(suite##_##name##_call); \
    }                                                           \
    static void suite##_##name##_call()

/// Like TEST and TEST_PROCS.
#define TEST_CALLERS(suite, name) GORT_TEST_FROM_BOTH_CALLERS(TEST, suite, name)
#define TEST_PROCS_CALLERS(suite, name) GORT_TEST_FROM_BOTH_CALLERS(TEST_PROCS, suite, name)
