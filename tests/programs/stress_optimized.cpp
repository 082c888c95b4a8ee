// stress_optimized SECONDS [SEED]: mixes all that a goroutine may do, with a slice so short that preemption lands
// everywhere, and then checks the counts. GOMAXPROCS applies. A watchdog aborts if any one actor gets nowhere.
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <random>
#include <shared_mutex>
#include <string>
#include <thread>
#include <vector>

#include <gort/gort.hpp>

#include "sched/scheduler.hpp"
#include "sched/time_slice.hpp"
#include "support/modes.hpp"

namespace {

using namespace std::chrono_literals;
using gort::test::require;
using std::chrono::microseconds;

constexpr int goroutine_count = 24;
constexpr int thread_count = 2;
constexpr int consumer_count = 3;

/// A count that is right only if its lock excludes, and the sum of what each actor believes that it added.
template <class Lock>
struct guarded_count {
    Lock lock;
    std::uint64_t value = 0;
    std::atomic<std::uint64_t> expected{0};
};

struct shared_state {
    guarded_count<std::mutex> plain;
    guarded_count<std::recursive_mutex> recursive;
    guarded_count<std::shared_mutex> shared;
    gort::chan<std::uint64_t> unbuffered;
    gort::chan<std::uint64_t> buffered{8};
    std::atomic<std::uint64_t> sent{0};
    std::atomic<std::uint64_t> received{0};
    FILE* stream = nullptr;
    std::atomic<std::uint64_t> printed{0};
    std::atomic<std::uint64_t> written{0};
    gort::local<int> own_number;
};

class actor {
public:
    actor(shared_state& state, int number, std::uint64_t seed)
        : state_(state), number_(number), random_(seed * 1000 + static_cast<std::uint64_t>(number)) {}

    void run(const std::atomic<bool>& stop) {
        static constexpr std::array deeds{&actor::compute,       &actor::sleep_raw,       &actor::allocate,
                                          &actor::print,         &actor::lock_plain,      &actor::lock_nested,
                                          &actor::lock_shared,   &actor::throw_and_catch, &actor::send,
                                          &actor::select,        &actor::race_a_timer,    &actor::stay_on_thread,
                                          &actor::fork_and_join, &actor::chatter,         &actor::start_thread};
        *state_.own_number = number_;
        for (; !stop; ++rounds) {
            deed = below(deeds.size());
            (this->*deeds[deed])();
            require(*state_.own_number == number_, "a local follows its goroutine");
        }
        is_done = true;
    }

    std::atomic<std::uint64_t> rounds{0};
    std::atomic<std::size_t> deed{0};
    std::atomic<bool> is_done{false};

private:
    std::size_t below(std::size_t bound) { return random_() % bound; }

    static void spin_for(microseconds length) {
        for (const auto end = std::chrono::steady_clock::now() + length; std::chrono::steady_clock::now() < end;) {
        }
    }

    /// Something that may stop the thread or change it.
    void dawdle() {
        const std::size_t choice = below(8);
        if (choice == 0) gort::yield();
        if (choice == 1) gort::sleep_for(microseconds(below(100)));
        if (choice == 2) spin_for(microseconds(below(300)));
    }

    void compute() {
        const pid_t thread = gettid();
        errno = number_;
        spin_for(microseconds(below(1500)));
        require(errno == number_ && gettid() == thread, "preemption keeps errno and the thread");
    }

    void sleep_raw() {
        const auto length = static_cast<useconds_t>(below(600));
        below(4) == 0 ? gort::blocking(usleep, length) : usleep(length);
    }

    void allocate() {
        std::vector<std::string> texts;
        const auto letter = static_cast<char>('A' + number_);
        for (std::size_t left = below(300); left > 0; --left) texts.emplace_back(1 + below(4000), letter);
        dawdle();
        for (const std::string& each : texts) require(each.front() == letter && each.back() == letter, "memory is own");
    }

    void print() {
        for (std::size_t left = below(300); left > 0; --left) {
            state_.printed += static_cast<std::uint64_t>(std::fprintf(state_.stream, "%d %f\n", number_, 0.1 * left));
        }
    }

    template <class Lock>
    void add_slowly(guarded_count<Lock>& count) {
        const std::lock_guard held(count.lock);
        const std::uint64_t before = count.value;
        dawdle();
        count.value = before + 1;
        ++count.expected;
    }

    void lock_plain() { add_slowly(state_.plain); }

    void lock_nested() {
        const std::lock_guard outer(state_.recursive.lock);
        dawdle();
        add_slowly(state_.recursive);
    }

    void lock_shared() {
        if (below(3) == 0) return add_slowly(state_.shared);
        const std::shared_lock held(state_.shared.lock);
        const std::uint64_t before = state_.shared.value;
        dawdle();
        require(state_.shared.value == before, "a reader keeps writers out");
    }

    void throw_and_catch() {
        struct dawdler {
            ~dawdler() {
                self.dawdle();
                require(std::uncaught_exceptions() == 1, "a goroutine counts only its own exceptions");
            }
            actor& self;
        };
        const std::string token = std::to_string(random_());
        try {
            try {
                const dawdler unwound{*this};
                throw std::runtime_error(token);
            } catch (...) {
                dawdle();
                throw;
            }
        } catch (const std::runtime_error& error) {
            require(error.what() == token, "a goroutine rethrows its own exception");
        }
    }

    void send() {
        for (std::size_t left = below(20); left > 0; --left) {
            const std::uint64_t value = random_();
            (below(2) == 0 ? state_.unbuffered : state_.buffered).send(value);
            state_.sent += value;
        }
    }

    void select() {
        for (std::size_t left = below(20); left > 0; --left) {
            const std::uint64_t value = random_();
            const auto note_sent = [&] { state_.sent += value; };
            gort::select(gort::on_send(state_.unbuffered, value, note_sent),
                         gort::on_recv(state_.buffered, [&](auto got) { state_.received += *got; }),
                         gort::on_timeout(microseconds(below(50))));
        }
    }

    void race_a_timer() {
        const gort::chan<void> fired(2);
        const auto due = gort::now() + microseconds(below(200));
        const auto call = gort::after_func(due - gort::now(), [fired] { fired.send(); });
        dawdle();
        if (!call.stop()) {
            fired.recv();
            require(gort::now() >= due, "a timer is never early");
        }
        gort::after(microseconds(below(100))).recv();
        require(fired.size() == 0, "a timer fires once, or is stopped");
    }

    void stay_on_thread() {
        const gort::thread_lock pin;
        const pid_t thread = gettid();
        dawdle();
        send();
        require(gettid() == thread, "a thread_lock holds");
    }

    void fork_and_join() {
        const std::size_t children = below(20);
        std::atomic<std::size_t> ran{0};
        gort::wait_group group;
        for (std::size_t each = 0; each < children; ++each) {
            group.go([&ran, length = microseconds(below(8) == 0 ? 200 : 0)] {
                spin_for(length);
                ++ran;
            });
        }
        group.wait();
        require(ran == children, "each goroutine runs once");
    }

    void chatter() {
        const gort::chan<std::size_t> line;
        // For a plain thread each value is a trip through the run queue, behind all the hogs.
        const std::size_t count = below(number_ <= goroutine_count ? 1000 : 10);
        gort::go([line, count] {
            for (std::size_t each = 0; each < count; ++each) line.send(each);
            line.close();
        });
        std::size_t next = 0;
        for (const std::size_t value : line) require(value == next++, "values arrive in order");
        require(next == count, "every value arrives");
    }

    void start_thread() {
        if (below(8) == 0) std::thread([this] { send(); }).join();
    }

    shared_state& state_;
    int number_;
    std::mt19937_64 random_;
};

void consume(shared_state& state, const gort::chan<void>& finished) {
    const auto note = [&](std::optional<std::uint64_t> value) { state.received += *value; };
    while (gort::select(gort::on_recv(finished), gort::on_recv(state.unbuffered, note),
                        gort::on_recv(state.buffered, note)) != 0) {
    }
}

/// Counts its own sleeps rather than the time, so that suspending the whole process does not set it off.
void watch(const std::vector<std::unique_ptr<actor>>& actors, int tenths, std::atomic<bool>& stop) {
    constexpr int most_idle_tenths = 200;
    std::vector<std::uint64_t> rounds(actors.size());
    std::vector<int> moved_at(actors.size());
    for (int now = 0, busy = 1; busy != 0; ++now) {
        std::this_thread::sleep_for(100ms);
        if (now + 1 >= tenths) stop = true;
        busy = 0;
        for (std::size_t index = 0; index < actors.size(); ++index) {
            const actor& each = *actors[index];
            if (each.is_done) continue;
            ++busy;
            if (std::exchange(rounds[index], each.rounds) != each.rounds) moved_at[index] = now;
            if (now - moved_at[index] < most_idle_tenths) continue;
            dprintf(STDERR_FILENO, "actor %zu hangs in deed %zu\n", index, each.deed.load());
            std::abort();
        }
    }
}

FILE* open_counting_stream(std::atomic<std::uint64_t>& written) {
    const auto count = [](void* total, const char* /*bytes*/, std::size_t size) {
        *static_cast<std::atomic<std::uint64_t>*>(total) += size;
        return static_cast<ssize_t>(size);
    };
    return fopencookie(&written, "w", {.write = count});
}

}  // namespace

int main(int count, char** arguments) {
    require(count >= 2, "the arguments are SECONDS [SEED]");
    const int tenths = static_cast<int>(10 * std::stod(arguments[1]));
    const std::uint64_t seed = count > 2 ? std::stoull(arguments[2]) : 1;
    gort::detail::shorten_time_slice(100 * gort::detail::microsecond);

    shared_state state;
    state.stream = open_counting_stream(state.written);
    std::vector<std::unique_ptr<actor>> actors(goroutine_count + thread_count);
    std::atomic<bool> stop{false};
    const gort::chan<void> finished;
    {
        gort::wait_group group;
        std::vector<std::jthread> threads;
        for (int each = 0; each < consumer_count; ++each) group.go([&] { consume(state, finished); });
        for (int number = 0; auto& each : actors) {
            each = std::make_unique<actor>(state, ++number, seed);
            const auto run = [&stop, self = each.get()] { self->run(stop); };
            number <= goroutine_count ? group.go(run) : static_cast<void>(threads.emplace_back(run));
        }
        watch(actors, tenths, stop);
        finished.close();
    }
    while (const auto value = state.buffered.try_recv()) state.received += *value;
    std::fclose(state.stream);

    require(state.sent == state.received, "every value is received once");
    require(state.printed == state.written, "every byte is printed once");
    require(state.plain.value == state.plain.expected, "std::mutex excludes");
    require(state.recursive.value == state.recursive.expected, "std::recursive_mutex excludes");
    require(state.shared.value == state.shared.expected, "std::shared_mutex excludes");

    std::uint64_t rounds = 0;
    for (const auto& each : actors) rounds += each->rounds;
    const gort::detail::scheduler& home = gort::detail::the_scheduler();
    std::printf("seed %" PRIu64 ": %" PRIu64 " rounds, %" PRIu64 " preemptions, %" PRIu64 " hand-offs\n", seed, rounds,
                home.preemptions.load(), home.handoffs.load());
    require(home.preemptions > 0 && home.handoffs > 0, "threads were preempted and Ps handed on");
}
