// queues_test.cpp: the run queue, the spawn queue, the timer queue and the order of stealing, as small objects.
#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <numeric>
#include <set>
#include <thread>
#include <vector>

#include "policy/steal_order.hpp"
#include "queue/run_queue.hpp"
#include "queue/spawn_queue.hpp"
#include "runtime/section.hpp"
#include "runtime/timer_queue.hpp"
#include "support/random.hpp"
#include "support/scale.hpp"
#include "support/temporary_directory.hpp"

namespace gort::detail::queues_test {

using ::testing::ElementsAre;
using small_queue = run_queue<int, 8>;

std::vector<int> counting(int count) {
    std::vector<int> numbers(count);
    std::iota(numbers.begin(), numbers.end(), 0);
    return numbers;
}

TEST(run_queue, stealing_takes_the_older_half_at_any_length) {
    small_queue victim;
    small_queue loot;
    for (const sharing mode : {sharing::shared, sharing::solo}) {
        small_queue::owner owner(victim, mode);
        small_queue::owner thief(loot, mode);
        for (int length = 0; length <= 8; ++length) {
            std::vector<int> items = counting(length);
            for (int& item : items) ASSERT_TRUE(owner.push(&item));
            EXPECT_EQ(small_queue::thief(victim).steal_half(thief), (length + 1) / 2);
            std::vector<int> taken;
            while (const int* item = thief.pop()) taken.push_back(*item);
            while (const int* item = owner.pop()) taken.push_back(*item);
            EXPECT_EQ(taken, items);
            EXPECT_TRUE(victim.is_empty() && loot.is_empty());
        }
    }
}

TEST(run_queue, a_full_ring_refuses_and_spills_its_older_half) {
    small_queue queue;
    small_queue::owner owner(queue, sharing::shared);
    std::vector<int> items = counting(9);
    for (int& item : items) EXPECT_EQ(owner.push(&item), item < 8);
    std::vector<int> spilt;
    owner.spill_half([&](const int* item) { spilt.push_back(*item); });
    EXPECT_THAT(spilt, ElementsAre(0, 1, 2, 3));
    EXPECT_EQ(queue.ring_size(), 4);
}

TEST(run_queue, racing_thieves_neither_lose_nor_repeat_an_item) {
    small_queue queue;
    std::vector<int> times_taken(test::scaled(300'000));
    const auto take = [](int* item) { return item != nullptr && ++std::atomic_ref(*item) != 0; };
    {
        const auto steal = [&](const std::stop_token& stop) {
            small_queue loot;
            small_queue::owner own(loot, sharing::shared);
            while (!stop.stop_requested()) {
                if (small_queue::thief(queue).steal_half(own) == 0) take(small_queue::thief(queue).steal_next());
                while (take(own.pop())) {
                }
            }
        };
        const std::array thieves{std::jthread(steal), std::jthread(steal)};
        small_queue::owner owner(queue, sharing::shared);
        auto random = test::seeded_random();
        for (int& item : times_taken) {
            int* displaced = owner.put_next(&item);
            while (displaced != nullptr && !owner.push(displaced)) owner.spill_half(take);
            if (random() % 4 == 0) take(owner.pop());
        }
        while (take(owner.take_next()) || take(owner.pop())) {
        }
    }
    EXPECT_EQ(std::ranges::count(times_taken, 1), times_taken.size());
}

TEST(run_queue, never_looks_empty_while_the_next_slot_is_displaced) {
    small_queue queue;
    small_queue::owner owner(queue, sharing::shared);
    std::array<int, 2> items{};
    int* held = &items[0];
    owner.put_next(&items[1]);
    std::atomic<unsigned> round = 0;  // Odd while the owner moves its last item from the ring back to the slot.
    const std::jthread watcher([&](const std::stop_token& stop) {
        while (!stop.stop_requested()) {
            const unsigned before = round;
            const bool looked_empty = queue.is_empty();
            ASSERT_FALSE(looked_empty && before % 2 == 0 && round == before);
        }
    });
    for (int count = 0; count < test::scaled(200'000); ++count) {
        ASSERT_TRUE(owner.push(owner.put_next(held)));
        held = owner.take_next();
        ++round;
        owner.put_next(owner.pop());
        ++round;
    }
}

TEST(spawn_queue, the_owner_runs_the_latest_batch_in_order_and_thieves_take_the_oldest) {
    spawn_queue<int, 4> queue;
    std::vector<int> items = counting(7);
    std::vector<int> order;
    const auto note = [&](const int* item) { order.push_back(*item); };
    for (int index = 0; index < 5; ++index) EXPECT_EQ(queue.push(&items[index], sharing::shared), index < 4);
    EXPECT_EQ(queue.take_oldest(1, sharing::shared, note), 1);
    note(queue.pop(sharing::shared));
    EXPECT_EQ(queue.overtakings(), 0);
    EXPECT_TRUE(queue.push(&items[5], sharing::solo) && queue.push(&items[6], sharing::solo));
    while (const int* item = queue.pop(sharing::solo)) note(item);
    EXPECT_THAT(order, ElementsAre(0, 1, 5, 6, 2, 3));
    EXPECT_EQ(queue.overtakings(), 1);
    EXPECT_FALSE(queue.may_have_items());
}

TEST(spawn_queue, a_closed_batch_is_overtaken_even_if_thieves_have_emptied_an_earlier_one) {
    spawn_queue<int, 4> queue;
    std::vector<int> items = counting(6);
    std::vector<int> order;
    const auto note = [&](const int* item) { order.push_back(*item); };
    for (int index = 0; index < 6; ++index) {
        EXPECT_TRUE(queue.push(&items[index], sharing::shared));
        if (index == 1) queue.take_oldest(2, sharing::shared, note);
        if (index % 2 == 1) queue.close_batch(sharing::shared);
    }
    while (const int* item = queue.pop(sharing::shared)) note(item);
    EXPECT_THAT(order, ElementsAre(0, 1, 4, 5, 2, 3));
}

TEST(spawn_queue, a_racing_thief_neither_loses_nor_repeats_an_item) {
    spawn_queue<int, 8> queue;
    std::vector<int> times_taken(test::scaled(100'000));
    const auto take = [](int* item) { return item != nullptr && ++std::atomic_ref(*item) != 0; };
    {
        const std::jthread thief([&](const std::stop_token& stop) {
            while (!stop.stop_requested()) {
                if (queue.may_have_items()) queue.take_oldest(3, sharing::shared, take);
            }
        });
        for (int& item : times_taken) {
            while (!queue.push(&item, sharing::shared)) take(queue.pop(sharing::shared));
        }
        while (take(queue.pop(sharing::shared))) {
        }
    }
    EXPECT_EQ(std::ranges::count(times_taken, 1), times_taken.size());
}

TEST(steal_order, visits_each_p_once_for_any_count) {
    fast_random random(test::seeded_random()());
    for (int count = 1; count <= 130; ++count) {
        steal_order order(count, random);
        std::vector<int> visited(count);
        std::ranges::generate(visited, [&] { return order.next(); });
        std::ranges::sort(visited);
        ASSERT_EQ(visited, counting(count));
    }
}

TEST(steal_order, near_victims_come_first_and_equals_in_any_order) {
    const test::temporary_directory machine;
    const auto set = [&](const std::string& name, const char* value) {
        machine.write("sys/devices/system/" + name, std::string(value) + "\n");
    };
    set("cpu/online", "0-5");
    for (int cpu = 0; cpu < 6; ++cpu) {
        const std::string cache = "cpu/cpu" + std::to_string(cpu) + "/cache/index0/";
        set(cache + "level", "3");
        set(cache + "type", "Unified");
        set(cache + "shared_cpu_list", std::array{"0-1", "2-3", "4-5"}[cpu / 2]);
    }
    set("node/online", "0-1");
    set("node/node0/cpulist", "0-1");
    set("node/node1/cpulist", "2-5");
    const cpu_topology topology(machine.path());

    fast_random random(test::seeded_random()());
    const auto order_until = [&](int fruitful) {
        std::vector<int> visited;
        const auto cpu_of = [](int index) { return index == 4 ? std::nullopt : std::optional(index); };
        const auto visit = [&](int index) { return visited.emplace_back(index) == fruitful; };
        EXPECT_EQ(visit_nearest_first(topology, 4, 6, random, cpu_of, visit), fruitful >= 0);
        return visited;
    };
    std::set<std::vector<int>> orders;
    for (int round = 0; round < 200; ++round) orders.insert(order_until(-1));
    EXPECT_THAT(orders, ElementsAre(ElementsAre(5, 2, 3, 0, 1), ElementsAre(5, 2, 3, 1, 0), ElementsAre(5, 3, 2, 0, 1),
                                    ElementsAre(5, 3, 2, 1, 0)));
    EXPECT_THAT(order_until(5), ElementsAre(5));
}

/// Fires `repeats` more times, ten apart.
struct logged_timer : timer_node {
    static result note(timer_node& timer, runtime_section& /*section*/, nanoseconds /*now*/,
                       goroutine_list& /*woken*/) noexcept {
        auto& self = static_cast<logged_timer&>(timer);
        self.log->push_back(self.when);
        self.when += 10;
        return self.repeats-- > 0 ? result::again : result::done;
    }

    std::vector<nanoseconds>* log;
    int repeats;
};

TEST(timer_queue, fires_what_is_due_in_order_through_cancels_moves_and_growth) {
    auto random = test::seeded_random();
    std::vector<logged_timer> timers(12'000);
    std::vector<nanoseconds> log;
    log.reserve(2 * timers.size());
    std::array<timer_queue, 2> queues;
    for (logged_timer& timer : timers) {
        timer.when = static_cast<nanoseconds>(random() % 5000);
        timer.fire = logged_timer::note;
        timer.log = &log;
        timer.repeats = random() % 8 == 0 ? 1 : 0;
        queues[random() % 2].add(timer, sharing::shared);
    }
    queues[1].move_all_to(queues[0], sharing::shared);
    EXPECT_EQ(queues[1].earliest(), never);
    std::vector<nanoseconds> expected;
    for (logged_timer& timer : timers) {
        if (random() % 3 == 0) {
            ASSERT_TRUE(timer_queue::cancel(timer, sharing::shared));
            continue;
        }
        for (int turn = 0; turn <= timer.repeats; ++turn) expected.push_back(timer.when + 10 * turn);
    }
    std::ranges::sort(expected);
    for (const nanoseconds now : {-1, 0, 1234, 6000}) {
        for (goroutine_list woken; queues[0].earliest() <= now;) {
            runtime_section section;
            queues[0].fire_due(section, now, woken);
        }
        ASSERT_EQ(log, std::vector(expected.begin(), std::ranges::upper_bound(expected, now)));
    }
    for (logged_timer& timer : timers) ASSERT_FALSE(timer_queue::cancel(timer, sharing::shared));
}

}  // namespace gort::detail::queues_test
