// Misuses a lock or virtual time in the way that its argument names. Prints what that throws.
#include <iostream>
#include <map>
#include <string>

#include <gort/gort.hpp>
#include <gort/testing.hpp>

namespace {

using namespace std::chrono_literals;
using gort::testing::virtual_time;

template <class Function>
void print_failure_of(Function function) {
    try {
        virtual_time(function);
    } catch (const std::exception& failure) {
        std::cout << failure.what() << '\n';
    }
}

gort::chan<int> escaped_channel() {
    return virtual_time([] { return gort::chan<int>(1); });
}

void block_for_ever() {
    static_cast<void>(gort::chan<int>().recv());
}

void outlive_root_with_ticker() {
    int ticks = 0;
    print_failure_of([&] {
        gort::go([&] {
            for (const gort::ticker seconds(1s); seconds.chan().recv();) ++ticks;
        });
        gort::sleep_for(3500ms);
    });
    std::cout << ticks << " ticks\n";
}

void wake_frozen_goroutine() {
    gort::set_max_procs(1);
    const auto outer = gort::with_cancel(gort::background());
    // If it ran again, its exception would end the process.
    print_failure_of([&] { gort::go([ctx = outer.context()] { gort::sleep_for(ctx, 1h); }); });
    outer.cancel();
    gort::run([] { gort::sleep_for(5ms); });
    std::cout << "still frozen\n";
}

/// Reads from two threads at once, until the mutex counts its readers in slots.
void unlock_spread_readers_once_too_often() {
    gort::shared_mutex mutex;
    const auto read = [&] { const std::shared_lock lock(mutex); };
    for (int round = 0; round < 50; ++round) {
        const std::shared_lock overlapping(mutex);
        gort::run(read);
    }
    mutex.unlock_shared();
}

}  // namespace

int main(int /*argc*/, char** argv) {
    static gort::shared_mutex shared;
    const std::map<std::string, void (*)()> modes{
        {"unlock", [] { gort::run([] { gort::mutex().unlock(); }); }},
        {"unlock_writer", [] { shared.unlock(); }},
        {"unlock_reader", [] { shared.unlock_shared(); }},
        {"unlock_reader_as_writer", [] { shared.lock_shared(), shared.unlock(); }},
        {"unlock_writer_as_reader", [] { shared.lock(), shared.unlock_shared(); }},
        {"unlock_spread_reader", unlock_spread_readers_once_too_often},
        {"bubble_deadlock", [] { print_failure_of([] { gort::go(block_for_ever), gort::select(); }); }},
        {"bubble_ticker", outlive_root_with_ticker},
        {"bubble_frozen", wake_frozen_goroutine},
        {"bubble_exception",
         [] {
             print_failure_of([] {
                 gort::go(block_for_ever);
                 throw std::runtime_error("the real cause");
             });
         }},
        {"outside_send", [] { escaped_channel().send(1); }},
        {"outside_try_recv", [] { static_cast<void>(escaped_channel().try_recv()); }},
        {"outside_close", [] { escaped_channel().close(); }},
        {"outside_select", [] { gort::select(gort::on_recv(escaped_channel()), gort::otherwise()); }},
        {"outside_reset", [] { virtual_time([] { return gort::timer(1s); }).reset(1s); }},
        {"outside_reset_call", [] { virtual_time([] { return gort::after_func(1s, [] {}); }).reset(1s); }},
        {"other_bubble", [] { virtual_time([escaped = escaped_channel()] { escaped.send(1); }); }},
    };
    modes.at(argv[1])();
}
