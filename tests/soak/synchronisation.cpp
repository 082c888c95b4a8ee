// synchronisation.cpp: deeds with futures, gort's locks, contexts, groups and pipelines.
#include <ranges>

#include "soak/deeds.hpp"

namespace gort::test {
namespace {

void await_futures(actor& self) {
    const std::size_t value = self.below(1000);
    promise<std::size_t> given;
    auto doubled = gort::async([first = given.get_future()]() mutable { return 2 * first.get(); });
    self.dawdle();
    const bool is_kept = self.below(4) != 0;
    if (is_kept) given.set_value(value);
    given = {};
    try {
        require(doubled.get() == 2 * value && is_kept, "a future gives its value");
    } catch (const std::future_error&) {
        require(!is_kept, "only a dropped promise is broken");
    }
}

void contend_for_locks(actor& self) {
    static guarded_count<mutex> exclusive;
    static guarded_count<shared_mutex> shared;
    const auto add = [&](auto& count) {
        std::unique_lock held(count.lock, microseconds(self.below(200)));
        if (!held) held.lock();
        const std::uint64_t before = count.value;
        self.dawdle();
        count.value = before + 1;
        require(++count.expected == count.value, "a lock excludes");
    };
    self.below(3) == 0 ? add(shared) : add(exclusive);
    const std::shared_lock reading(shared.lock);
    self.dawdle();
    require(shared.value == shared.expected, "a reader keeps writers out");
}

void share_permits(actor& self) {
    constexpr int permit_count = 3;
    static semaphore permits(permit_count);
    static std::atomic<int> inside{0};
    if (!permits.try_acquire_for(microseconds(self.below(200)))) permits.acquire();
    require(++inside <= permit_count, "a semaphore admits no more than its count");
    self.dawdle();
    --inside;
    permits.release();
}

void take_turns(actor& self) {
    const std::size_t players = 2 + self.below(4);
    const std::size_t turns = self.below(20);
    mutex lock;
    condition_variable changed;
    std::size_t turn = 0;
    wait_group all;
    for (std::size_t player = 0; player < players; ++player) {
        all.go([&, player] {
            for (std::size_t own = player; own < turns; own += players) {
                std::unique_lock held(lock);
                if (player == 0) changed.wait_for(held, microseconds(20));
                changed.wait(held, [&] { return turn == own; });
                ++turn;
                changed.notify_all();
            }
        });
    }
    all.wait();
    require(turn == turns, "every turn is taken");
}

void meet(actor& self) {
    const int parties = 1 + static_cast<int>(self.below(6));
    latch start(parties);
    barrier<> halfway(parties);
    once_flag once;
    int firsts = 0;
    per_proc<int> arrivals;
    wait_group all;
    for (int each = 0; each < parties; ++each) {
        all.go([&] {
            start.arrive_and_wait();
            gort::call_once(once, [&] {
                yield();
                ++firsts;
            });
            arrivals.with([](int& count) { ++count; });
            halfway.arrive_and_wait();
            int total = 0;
            arrivals.for_each([&](int count) { total += count; });
            require(total == parties && firsts == 1, "all arrive before any leaves, and one goes first");
        });
    }
}

void cancel_a_transfer(actor& self) {
    const cancel_source parent = with_timeout(background(), microseconds(self.below(300)));
    const cancel_source child = with_cancel(parent.context());
    const context ctx = child.context();
    const chan<int> line(self.below(3));
    const chan<void> noticed(1);
    after_func(ctx, [noticed] { noticed.send(); });
    const auto count_until_cancelled = [&](auto step) {
        std::size_t count = 0;
        try {
            for (;; ++count) step();
        } catch (const std::system_error& error) {
            require(error.code() == ctx.err(), "a wait ends with its context's error");
        }
        return count;
    };
    auto sent = gort::async(count_until_cancelled, [&] { line.send(ctx, 1); });
    auto received = gort::async(count_until_cancelled, [&] { line.recv(ctx); });
    self.dawdle();
    if (self.below(2) == 0) child.cancel();
    noticed.recv();
    const std::size_t in_transit = sent.get() - received.get();
    require(in_transit == line.size(), "cancellation loses no value");
}

void fail_in_a_group(actor& self) {
    const std::size_t count = 1 + self.below(8);
    std::atomic<std::size_t> ended{0};
    group all;
    for (std::size_t each = 0; each < count; ++each) {
        all.go([&] {
            all.context().done().recv();
            ++ended;
        });
    }
    all.go([] { throw std::domain_error("planned"); });
    try {
        all.wait();
        require(false, "a group rethrows");
    } catch (const std::domain_error&) {
        require(ended == count, "a group joins all");
    }
}

void run_a_pipeline(actor& self) {
    const std::size_t count = self.below(60);
    group all;
    const auto copies = tee(all, generate(all, std::views::iota(std::size_t{0}, count)), 2);
    const auto doubled = transform(all, copies[0], [](std::size_t value) { return 2 * value; }, 1 + self.below(4));
    const auto mixed = merge(all, fan_out(all, copies[1], 1 + self.below(4)));
    all.go([doubled] {
        std::size_t next = 0;
        for (const std::size_t value : doubled) require(value == 2 * next++, "transform keeps the order");
    });
    if (self.below(4) == 0) return;  // The group cancels what is left.
    std::size_t sum = 0;
    for (const std::size_t value : mixed) sum += value;
    all.wait();
    require(sum == sum_below(count), "a pipeline passes every value once");
}

void use_a_pool(actor& self) {
    worker_pool pool(1 + self.below(4), self.below(4));
    std::vector<future<std::size_t>> results;
    for (std::size_t left = self.below(12); left > 0; --left) {
        results.push_back(pool.submit([index = results.size()] { return index; }));
    }
    for (std::size_t index = 0; auto& each : results) require(each.get() == index++, "a job's result is its own");
}

void select_at_run_time(actor& self) {
    const std::size_t count = 1 + self.below(20);
    const ticker beat(microseconds(500 + self.below(500)));
    std::size_t sum = 0;
    selector cases;
    cases.add(on_recv(beat.chan()));
    for (std::size_t each = 0; each < count; ++each) {
        const chan<std::size_t> line;
        cases.add(on_recv(line, [&](std::optional<std::size_t> value) { sum += *value; }));
        go([line, each] { line.send(each); });
    }
    for (std::size_t left = count; left > 0;) left -= cases.wait() == 0 ? 0 : 1;
    require(sum == sum_below(count), "a selector receives every value once");
}

}  // namespace

std::vector<deed> synchronisation_deeds() {
    return {{"await_futures", await_futures},
            {"contend_for_locks", contend_for_locks},
            {"share_permits", share_permits},
            {"take_turns", take_turns},
            {"meet", meet},
            {"cancel_a_transfer", cancel_a_transfer},
            {"fail_in_a_group", fail_in_a_group},
            {"run_a_pipeline", run_a_pipeline},
            {"use_a_pool", use_a_pool},
            {"select_at_run_time", select_at_run_time}};
}

}  // namespace gort::test
