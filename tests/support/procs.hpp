// procs.hpp: runs one test body with one P, with two, and with more Ps than a small machine has cores.
#pragma once

#include <gtest/gtest.h>
#include <gort/gort.hpp>

#include <string>

namespace gort::test {

/// Sets the number of Ps for a scope.
class scoped_procs {
public:
    explicit scoped_procs(int count) : previous_(gort::set_max_procs(count)) {}
    ~scoped_procs() { gort::set_max_procs(previous_); }
    scoped_procs(const scoped_procs&) = delete;
    scoped_procs& operator=(const scoped_procs&) = delete;

private:
    int previous_;
};

class test_at_procs : public ::testing::Test {
public:
    using body_type = void (*)();

    test_at_procs(int count, body_type body) : procs_(count), body_(body) {}

    static bool add(const char* suite, const char* name, const char* file, int line, body_type body) {
        for (const int count : {1, 2, 8}) {
            // The factory's type is the plain fixture's, so TEST and TEST_PROCS may share a suite.
            ::testing::RegisterTest(suite, (name + ("/P" + std::to_string(count))).c_str(), nullptr, nullptr, file,
                                    line, [=]() -> ::testing::Test* { return new test_at_procs(count, body); });
        }
        return true;
    }

private:
    void TestBody() override { body_(); }

    scoped_procs procs_;
    body_type body_;
};

}  // namespace gort::test

/// Like TEST, but makes three tests: name/P1, name/P2 and name/P8. The body runs on the main thread, not a goroutine.
#define TEST_PROCS(suite, name)                                                                      \
    static void suite##_##name##_body();                                                             \
    [[maybe_unused]] static const bool suite##_##name##_added =                                      \
        ::gort::test::test_at_procs::add(#suite, #name, __FILE__, __LINE__, &suite##_##name##_body); \
    static void suite##_##name##_body()
