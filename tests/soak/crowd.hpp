// crowd.hpp: runs many actors at once for a while, watches that none of them hangs, and then checks the shared counts.
#pragma once

#include <unistd.h>

#include <cstdlib>
#include <memory>
#include <utility>

#include "soak/actor.hpp"

namespace gort::test {

struct crowd {
    std::vector<deed> deeds;
    std::uint64_t seed = 1;
    int goroutines = 24;
    int threads = 2;
    int tenths = 10;             ///< Of a second.
    int most_idle_tenths = 200;  ///< An actor that finishes no deed for this long hangs.

    /// Returns how many deeds were done. Ends the program if a check fails.
    std::uint64_t run() const {
        constexpr int consumer_count = 3;
        shared_state state;
        state.stream = open_counting_stream(state.written);
        cast actors(static_cast<std::size_t>(goroutines + threads));
        std::atomic<bool> stop{false};
        const chan<void> finished;
        {
            wait_group group;
            std::vector<std::jthread> plain_threads;
            for (int each = 0; each < consumer_count; ++each) group.go([&] { consume(state, finished); });
            for (int number = 0; auto& each : actors) {
                const bool is_plain = ++number > goroutines;
                each = std::make_unique<actor>(state, number, is_plain, seed);
                const auto act = [&, self = each.get()] { self->run(deeds, stop); };
                is_plain ? static_cast<void>(plain_threads.emplace_back(act)) : group.go(act);
            }
            watch(actors, stop);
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
        return rounds;
    }

    [[noreturn]] static void dump_and_abort() {
        alarm(120);  // In case the dump hangs too.
        dprintf(STDERR_FILENO, "%s", debug::dump().c_str());
        std::abort();
    }

private:
    using cast = std::vector<std::unique_ptr<actor>>;

    static void consume(shared_state& state, const chan<void>& finished) {
        const auto note = [&](std::optional<std::uint64_t> value) { state.received += *value; };
        while (gort::select(on_recv(finished), on_recv(state.unbuffered, note), on_recv(state.buffered, note)) != 0) {
        }
    }

    /// Counts its own sleeps rather than the time, so that suspending the whole process does not set it off.
    void watch(const cast& actors, std::atomic<bool>& stop) const {
        std::vector<std::uint64_t> rounds(actors.size());
        std::vector<int> moved_at(actors.size());
        for (int now = 0, busy = 1; busy != 0; ++now) {
            std::this_thread::sleep_for(std::chrono::milliseconds(100));
            if (now + 1 >= tenths) stop = true;
            busy = 0;
            for (std::size_t index = 0; index < actors.size(); ++index) {
                const actor& each = *actors[index];
                if (each.is_done) continue;
                ++busy;
                if (std::exchange(rounds[index], each.rounds) != each.rounds) moved_at[index] = now;
                if (now - moved_at[index] < most_idle_tenths) continue;
                dprintf(STDERR_FILENO, "actor %zu hangs in %s\n", index, each.doing.load());
                dump_and_abort();
            }
        }
    }

    static FILE* open_counting_stream(std::atomic<std::uint64_t>& written) {
        const auto count = [](void* total, const char* /*bytes*/, std::size_t size) {
            *static_cast<std::atomic<std::uint64_t>*>(total) += size;
            return static_cast<ssize_t>(size);
        };
        return fopencookie(&written, "w", {.write = count});
    }
};

}  // namespace gort::test
