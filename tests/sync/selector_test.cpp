// selector_test.cpp: a selector whose cases come and go.
#include <map>
#include <memory>
#include <vector>

#include "support/procs.hpp"
#include "support/random.hpp"
#include "support/scale.hpp"

namespace selector_test {

using gort::on_recv;
using gort::test::scaled;

TEST(selector, indices_stay_true_while_cases_come_and_go) {
    auto random = gort::test::seeded_random();
    gort::selector cases;
    std::map<std::size_t, gort::chan<void>> present;
    const auto any_present = [&] { return std::next(present.begin(), static_cast<int>(random() % present.size())); };
    for (std::size_t index = 0; index < 2000; ++index) {
        const gort::chan<void> added(1);
        ASSERT_EQ(cases.add(on_recv(added)), index);
        present.emplace(index, added);
        const auto [ready, channel] = *any_present();
        channel.send();
        ASSERT_EQ(cases.wait(), ready);
        // Often one that has gone before, which must harm no other.
        for (const std::size_t removed :
             {random() % (index + 1), index - random() % std::min<std::size_t>(index + 1, 3)}) {
            cases.remove(removed);
            present.erase(removed);
        }
        ASSERT_EQ(cases.size(), present.size());
    }
}

// If each wait looked at every case ever added, the watchdog would end this.
TEST(selector, removed_cases_cost_later_waits_nothing) {
    const gort::chan<int> idle;
    const gort::chan<std::unique_ptr<int>> outbox(1);
    gort::selector cases;
    cases.add(on_recv(idle));
    for (int round = 0; round < 100'000 + scaled(900'000); ++round) {
        const std::size_t sent_once = cases.add(gort::on_send(outbox, std::make_unique<int>(round)));
        ASSERT_EQ(cases.wait(), sent_once);
        ASSERT_TRUE(outbox.try_recv());
    }
    EXPECT_EQ(cases.size(), 1U);
}

TEST(selector, the_default_keeps_its_index_when_earlier_cases_go) {
    const gort::chan<int> idle;
    gort::selector cases;
    for (int count = 0; count < 5; ++count) cases.add(on_recv(idle));
    const std::size_t fallback = cases.add(gort::otherwise());
    for (std::size_t index = 0; index < fallback; ++index) cases.remove(index);
    EXPECT_EQ(cases.wait(), fallback);

    cases.remove(fallback);
    EXPECT_EQ(cases.add(gort::otherwise()), fallback + 1);
    EXPECT_EQ(cases.wait(), fallback + 1);
}

}  // namespace selector_test
