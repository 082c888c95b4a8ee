#include "lock_support.hpp"

namespace once_test {

using namespace std::chrono_literals;
using namespace gort::test;

TEST_PROCS(call_once, runs_once_and_every_caller_sees_its_effects) {
    struct task {
        gort::once_flag flag;
        int runs = 0;
    };
    std::vector<task> tasks(scaled(2000));
    contend(8, [&](int /*index*/, std::mt19937_64& /*random*/) {
        for (task& each : tasks) {
            gort::call_once(each.flag, [&] {
                gort::yield();
                ++each.runs;
            });
            EXPECT_EQ(each.runs, 1);
        }
    });
}

TEST_PROCS(call_once, a_turn_passes_on_after_a_throw_even_if_cancellations_race_it) {
    for (int round = 0; round < scaled(100); ++round) {
        gort::once_flag flag;
        int attempts = 0;
        const auto succeed_at_third = [&] {
            gort::yield();
            if (++attempts < 3) throw std::range_error("not yet");
        };
        contend(4, [&](int /*index*/, std::mt19937_64& random) {
            for (bool is_done = false; !is_done;) {
                try {
                    is_done = beats_context(brief(random) * 10,
                                            [&](const auto& ctx) { gort::call_once(ctx, flag, succeed_at_third); });
                } catch (const std::range_error&) {
                    is_done = false;
                }
            }
            EXPECT_EQ(attempts, 3);
        });
    }
}

TEST(call_once, forwards_its_arguments) {
    static constinit gort::once_flag flag;
    static int received = 0;
    gort::call_once(
        flag, [](int& target, std::unique_ptr<int> value) { target = *value; }, received, std::make_unique<int>(7));
    EXPECT_EQ(received, 7);
}

TEST(call_once, a_context_ends_the_wait_for_another_call) {
    gort::testing::virtual_time([] {
        gort::once_flag flag;
        gort::wait_group slow;
        start_and_settle(slow, [&] { gort::call_once(flag, [] { gort::sleep_for(1h); }); });
        const auto call = [&](const gort::context& ctx) { gort::call_once(ctx, flag, [] { ADD_FAILURE(); }); };
        EXPECT_FALSE(beats_context(1min, call));
        EXPECT_TRUE(beats_context(2h, call));
        expect_refusal_when_canceled(call);
    });
}

}  // namespace once_test
