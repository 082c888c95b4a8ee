// actor.hpp: a goroutine or plain thread that does one seeded deed after another, each of which checks its own result.
#pragma once

#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <functional>
#include <mutex>
#include <random>
#include <shared_mutex>
#include <string>
#include <thread>
#include <vector>

#include <gort/gort.hpp>

#include "support/modes.hpp"

namespace gort::test {

using std::chrono::microseconds;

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

class actor;

struct deed {
    const char* name;
    std::function<void(actor&)> perform;
};

class actor {
public:
    actor(shared_state& state, int number, bool on_plain_thread, std::uint64_t seed)
        : state_(state),
          number_(number),
          on_plain_thread_(on_plain_thread),
          random_(seed * 1000 + static_cast<std::uint64_t>(number)) {}

    /// What ordinary C++ does around the scheduler.
    static std::vector<deed> ordinary_deeds() {
        return {{"compute", &actor::compute},
                {"sleep_raw", &actor::sleep_raw},
                {"allocate", &actor::allocate},
                {"print", &actor::print},
                {"lock_plain", &actor::lock_plain},
                {"lock_nested", &actor::lock_nested},
                {"lock_shared", &actor::lock_shared},
                {"throw_and_catch", &actor::throw_and_catch},
                {"send", &actor::send},
                {"select", &actor::select},
                {"race_a_timer", &actor::race_a_timer},
                {"stay_on_thread", &actor::stay_on_thread},
                {"fork_and_join", &actor::fork_and_join},
                {"chatter", &actor::chatter},
                {"start_thread", &actor::start_thread}};
    }

    void run(const std::vector<deed>& deeds, const std::atomic<bool>& stop) {
        *state_.own_number = number_;
        for (; !stop; ++rounds) {
            const deed& chosen = deeds[below(deeds.size())];
            doing = chosen.name;
            chosen.perform(*this);
            require(*state_.own_number == number_, "a local follows its goroutine");
        }
        is_done = true;
    }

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

    std::atomic<std::uint64_t> rounds{0};
    std::atomic<const char*> doing{"nothing"};
    std::atomic<bool> is_done{false};

private:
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
        const std::size_t count = below(on_plain_thread_ ? 10 : 1000);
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
    bool on_plain_thread_;
    std::mt19937_64 random_;
};

}  // namespace gort::test
