// channel_property_test.cpp: seeded random use of channels and select, against a model and against conservation.
#include <gtest/gtest.h>
#include <gort/gort.hpp>

#include <algorithm>
#include <array>
#include <deque>
#include <memory>
#include <random>
#include <thread>
#include <vector>

#include "channel_waiters.hpp"
#include "support/random.hpp"
#include "support/scale.hpp"

namespace channel_property_test {

using namespace std::chrono_literals;
using gort::test::scaled;

/// A channel, and beside it what it should hold. Its blocked senders and receivers are goroutines.
class modelled_channel {
public:
    explicit modelled_channel(std::size_t capacity) : real(capacity), capacity_(capacity) {}

    bool can_send() const { return is_closed || !receivers_.empty() || values_.size() < capacity_; }
    bool can_receive() const { return is_closed || !values_.empty(); }

    void note_sent(int value) {
        if (receivers_.empty()) return values_.push_back(value);
        EXPECT_EQ(receivers_.front().get(), value);
        receivers_.pop_front();
    }

    void note_received(std::optional<int> value) {
        EXPECT_EQ(value, values_.empty() ? std::nullopt : std::optional(values_.front()));
        if (values_.empty()) return;
        values_.pop_front();
        if (senders_.empty()) return;
        senders_.front().get();
        senders_.pop_front();
    }

    void block_sender(int value) {
        values_.push_back(value);
        senders_.push_back(gort::async([channel = real, value] { channel.send(value); }));
        gort::test::await_waiters(real, static_cast<int>(senders_.size()));
    }

    void block_receiver() {
        receivers_.push_back(gort::async([channel = real] { return channel.recv(); }));
        gort::test::await_waiters(real, static_cast<int>(receivers_.size()));
    }

    void close() {
        if (std::exchange(is_closed, true)) return;
        real.close();
        for (auto& receiver : std::exchange(receivers_, {})) EXPECT_EQ(receiver.get(), std::nullopt);
        for (auto& sender : std::exchange(senders_, {})) {
            EXPECT_THROW(sender.get(), gort::closed_channel);
            values_.pop_back();
        }
    }

    void check() const {
        EXPECT_EQ(real.size(), std::min(values_.size(), capacity_));
        EXPECT_EQ(real.closed(), is_closed && values_.empty());
        EXPECT_EQ(gort::test::waiters_on(real), senders_.size() + receivers_.size());
    }

    gort::chan<int> real;
    bool is_closed = false;

private:
    std::size_t capacity_;
    std::deque<int> values_;  ///< The buffer, and then the blocked senders' values.
    std::deque<gort::future<void>> senders_;
    std::deque<gort::future<std::optional<int>>> receivers_;
};

void select_at_random(std::deque<modelled_channel>& channels, std::mt19937_64& random, int value) {
    gort::selector cases;
    std::vector<bool> is_ready;
    bool may_throw = false;
    for (std::uint64_t left = random() % 5; left > 0; --left) {
        modelled_channel& model = channels[random() % channels.size()];
        if (random() % 2 == 0) {
            cases.add(gort::on_send(model.real, value, [&model, value] { model.note_sent(value); }));
            is_ready.push_back(model.can_send() && !model.is_closed);
            may_throw = may_throw || model.is_closed;
        } else {
            cases.add(gort::on_recv(model.real, [&model](std::optional<int> got) { model.note_received(got); }));
            is_ready.push_back(model.can_receive());
        }
    }
    is_ready.push_back(!may_throw && std::ranges::count(is_ready, true) == 0);
    random() % 8 == 0 ? cases.add(gort::on_timeout(1us)) : cases.add(gort::otherwise());
    try {
        EXPECT_TRUE(is_ready.at(cases.wait()));
    } catch (const gort::closed_channel&) {
        EXPECT_TRUE(may_throw);
    }
}

void act_at_random(modelled_channel& model, std::mt19937_64& random, int value) {
    const std::uint64_t action = random() % 100;
    if (action < 2) {
        model.close();
    } else if (action >= 50) {
        if (model.can_receive())
            return model.note_received(action % 2 == 0 ? model.real.recv() : model.real.try_recv());
        EXPECT_EQ(model.real.try_recv(), std::nullopt);
        if (action % 4 == 0) model.block_receiver();
    } else if (model.is_closed) {
        EXPECT_THROW(model.real.send(value), gort::closed_channel);
    } else if (model.can_send()) {
        action % 2 == 0 ? model.real.send(value) : void(model.real.try_send(value));
        model.note_sent(value);
    } else {
        EXPECT_FALSE(model.real.try_send(value));
        if (action % 4 == 0) model.block_sender(value);
    }
}

TEST_PROCS_CALLERS(channel_property, channels_and_select_agree_with_a_model) {
    auto random = gort::test::seeded_random();
    for (int scene = 0; scene < 3 + scaled(20) && !::testing::Test::HasFailure(); ++scene) {
        std::deque<modelled_channel> channels;
        for (int count = 0; count < 3; ++count) channels.emplace_back(random() % 4);
        for (int step = 0; step < 150; ++step) {
            random() % 3 == 0 ? select_at_random(channels, random, step)
                              : act_at_random(channels[random() % channels.size()], random, step);
            for (const modelled_channel& model : channels) model.check();
        }
        for (modelled_channel& model : channels) model.close();
    }
}

struct message {
    std::size_t sender;
    int number;
};

/// Senders and receivers on two channels, which are closed under them. Some are plain threads, which pause for long
/// enough that a P goes solo, and then break in.
class traffic {
public:
    static constexpr std::size_t parties = 5;

    explicit traffic(std::mt19937_64& random) : channels_{channel(random() % 3), channel(random() % 2 * 16)} {
        std::vector<std::jthread> threads;
        gort::wait_group goroutines;
        for (std::size_t party = 0; party < parties; ++party) {
            for (const auto role : {&traffic::send_all, &traffic::receive_all}) {
                if (party == 0) {
                    threads.emplace_back(role, this, party, std::minstd_rand(random()));
                } else {
                    goroutines.go(role, this, party, std::minstd_rand(random()));
                }
            }
        }
        gort::sleep_for(15ms);
        channels_[0].close();
        channels_[1].close();
    }

    /// Returns how many values were sent.
    std::size_t check() {
        std::size_t total = 0;
        for (std::size_t sender = 0; sender < parties; ++sender) {
            std::vector<int> times_seen(sent_[sender]);
            for (const auto& by_sender : received_) {
                for (const std::vector<int>& numbers : by_sender[sender]) {
                    EXPECT_TRUE(std::ranges::is_sorted(numbers));
                    for (const int number : numbers) ++times_seen.at(number);
                }
            }
            EXPECT_EQ(std::ranges::count(times_seen, 1), sent_[sender]);
            total += sent_[sender];
        }
        return total;
    }

private:
    using channel = gort::chan<std::unique_ptr<message>>;

    static void pause_at_times(std::size_t party, std::minstd_rand& random) {
        if (random() % (party == 0 ? 8 : 2000) == 0) gort::sleep_for(std::chrono::microseconds(random() % 4000));
    }

    bool offer(std::unique_ptr<message>& value, std::minstd_rand& random) const {
        const channel& one = channels_[random() % 2];
        switch (random() % 4) {
            case 0:
                return one.try_send(std::move(value));
            case 1:
                one.send(std::move(value));
                return true;
            default:
                return gort::select(gort::on_send(channels_[0], std::move(value)), gort::on_send(one, std::move(value)),
                                    gort::on_timeout(std::chrono::microseconds(random() % 50))) != 2;
        }
    }

    void send_all(std::size_t party, std::minstd_rand random) {
        try {
            for (;; ++sent_[party]) {
                auto value = std::make_unique<message>(message{party, sent_[party]});
                while (!offer(value, random)) ASSERT_NE(value, nullptr);
                pause_at_times(party, random);
            }
        } catch (const gort::closed_channel&) {
        }
    }

    void receive_all(std::size_t party, std::minstd_rand random) {
        while (!channels_[0].closed() || !channels_[1].closed()) {
            std::optional<std::unique_ptr<message>> value;
            std::size_t from = random() % 2;
            if (random() % 2 == 0) {
                from = gort::select(gort::on_recv(channels_[0], value), gort::on_recv(channels_[1], value),
                                    gort::on_timeout(std::chrono::microseconds(random() % 50)));
            } else {
                // One receiver never commits to a channel, so that the senders cannot all be stuck on the other.
                value = party == 1 ? channels_[from].try_recv() : channels_[from].recv();
            }
            if (value) received_[party][(*value)->sender][from].push_back((*value)->number);
            pause_at_times(party, random);
        }
    }

    const std::array<channel, 2> channels_;
    std::array<int, parties> sent_{};
    /// By receiver, sender and channel.
    std::array<std::array<std::array<std::vector<int>, 2>, parties>, parties> received_;
};

TEST_PROCS(channel_property, each_value_arrives_once_and_each_senders_in_order) {
    auto random = gort::test::seeded_random();
    std::size_t total = 0;
    for (int scene = 0; (scene < 12 || total < 1000) && !::testing::Test::HasFailure(); ++scene) {
        total += traffic(random).check();
    }
}

}  // namespace channel_property_test
