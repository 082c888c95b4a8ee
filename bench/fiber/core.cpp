// core.cpp: the twins of ../gort/core.cpp on Boost.Fiber, which has no select.
//
// Its channels are objects, not handles, so each lives in a frame that joins the fibers that use it.
#include <algorithm>
#include <array>
#include <deque>
#include <numeric>

#include "support.hpp"

namespace {

using namespace bench;
using namespace std::chrono_literals;
using rendezvous = fibers::unbuffered_channel<number>;
using queue = fibers::buffered_channel<number>;
constexpr auto success = fibers::channel_op_status::success;

/// A buffered_channel's size is a power of two, and one slot stays empty.
std::size_t slots() {
    return std::max<number>(2, parameter("capacity"));
}

void join_all(std::vector<fibers::fiber>& all) {
    for (auto& fiber : all) fiber.join();
    all.clear();
}

template <class Channel>
number drain(Channel& in) {
    number total = 0;
    for (number value = 0; in.pop(value) == success;) total += value;
    return total;
}

number spawn() {
    const starter start;
    const number batch = parameter("batch");
    const number count = parameter("n") / batch * batch;
    std::vector<number> results(batch);
    std::vector<fibers::fiber> children;
    number total = 0;
    for (number next = 0; next < count;) {
        for (number& result : results) children.push_back(start([&result, value = next++] { result = value; }));
        join_all(children);
        total += sum(results);
    }
    expect("the sum", total, sum_below(count));
    return count;
}

number yield() {
    const number count = parameter("goroutines");
    const number turns = parameter("n") / count;
    const auto take_turns = [turns](number) {
        number seen = 0;
        for (number turn = 0; turn < turns; seen += turn++) boost::this_fiber::yield();
        return seen;
    };
    expect("the sum", sum_over_fibers(count, take_turns), count * sum_below(turns));
    return count * turns;
}

/// Passes a token round `size` fibers, `n` times in all.
number pass_token(number size) {
    const starter start;
    const number laps = parameter("n") / size;
    std::vector<rendezvous> links(size + 1);
    std::vector<fibers::fiber> members;
    members.reserve(size);
    for (number index = 0; index < size; ++index) {
        members.push_back(start([&in = links[index], &out = links[index + 1]] {
            for (number value = 0; in.pop(value) == success;) out.push(value + 1);
            out.close();
        }));
    }
    number token = 0;
    for (number lap = 0; lap < laps; ++lap) {
        links.front().push(token);
        token = links.back().value_pop();
    }
    links.front().close();
    join_all(members);
    expect("the token", token, laps * size);
    return token;
}

template <class Channel>
number many_to_many(Channel values) {
    const number senders = parameter("senders");
    const number each = parameter("n") / senders;
    auto sending = starter()([&] {
        sum_over_fibers(senders, [&](number) {
            for (number value = 0; value < each; ++value) values.push(value);
            return each;
        });
        values.close();
    });
    const number total = sum_over_fibers(parameter("receivers"), [&](number) { return drain(values); });
    sending.join();
    expect("the sum", total, senders * sum_below(each));
    return senders * each;
}

number buffered() {
    return parameter("capacity") == 0 ? many_to_many(rendezvous()) : many_to_many(queue(slots()));
}

number request_reply() {
    const number clients = parameter("clients");
    const number each = parameter("n") / clients;
    std::deque<queue> replies;
    for (number client = 0; client < clients; ++client) replies.emplace_back(2);
    fibers::unbuffered_channel<std::pair<number, queue*>> requests;
    auto server = starter()([&] {
        for (const auto& [value, reply] : requests) reply->push(value + 1);
    });
    const number total = sum_over_fibers(clients, [&](number client) {
        queue& reply = replies[client];
        number answers = 0;
        for (number value = 0; value < each; ++value) {
            requests.push({value, &reply});
            number answer = 0;
            if (reply.pop_wait_for(answer, 10min) != success) fail("a request timed out");
            answers += answer;
        }
        return answers;
    });
    requests.close();
    server.join();
    expect("the sum", total, clients * sum_below(each + 1));
    return clients * each;
}

number broadcast() {
    std::deque<queue> inboxes;
    while (inboxes.size() < parameter("subscribers")) inboxes.emplace_back(slots());
    const number messages = parameter("n") / inboxes.size();
    auto publisher = starter()([&] {
        for (number message = 0; message < messages; ++message) {
            for (auto& inbox : inboxes) inbox.push(message);
        }
        for (auto& inbox : inboxes) inbox.close();
    });
    const number total = sum_over_fibers(inboxes.size(), [&](number index) { return drain(inboxes[index]); });
    publisher.join();
    expect("the sum", total, inboxes.size() * sum_below(messages));
    return inboxes.size() * messages;
}

number sieve() {
    const starter start;
    std::deque<rendezvous> links(1);
    std::vector<fibers::fiber> stages;
    stages.push_back(start([&out = links.back(), last_prime = parameter("last_prime")] {
        for (number value = 2; value <= last_prime; ++value) out.push(value);
        out.close();
    }));
    for (number prime = 0; links.back().pop(prime) == success;) {
        rendezvous& in = links.back();
        stages.push_back(start([&in, &out = links.emplace_back(), prime] {
            for (number value = 0; in.pop(value) == success;) {
                if (value % prime != 0) out.push(value);
            }
            out.close();
        }));
    }
    join_all(stages);
    expect("the count of primes", links.size() - 1, parameter("primes"));
    return links.size() - 1;
}

number forked_fibonacci(const starter& start, number index) {
    if (index < 2) return index;
    number left = 0;
    auto child = start([&] { left = forked_fibonacci(start, index - 1); });
    const number right = forked_fibonacci(start, index - 2);
    child.join();
    return left + right;
}

number fork_join() {
    const number depth = parameter("depth");
    expect("the Fibonacci number", forked_fibonacci(starter(), depth), fibonacci(depth));
    return fibonacci(depth + 1) - 1;
}

/// Joins its children, so it needs no channel for each node.
number skynet_node(const starter& start, number first, number leaves) {
    if (leaves == 1) return first;
    std::array<number, 10> results{};
    std::array<fibers::fiber, 10> children;
    for (number child = 0; child < 10; ++child) {
        children[child] =
            start([&, child] { results[child] = skynet_node(start, first + (child * leaves / 10), leaves / 10); });
    }
    for (auto& child : children) child.join();
    return std::accumulate(results.begin(), results.end(), number{0});
}

number skynet() {
    const number leaves = parameter("leaves");
    expect("the sum", skynet_node(starter(), 0, leaves), sum_below(leaves));
    return leaves;
}

}  // namespace

int main(int argc, char** argv) {
    run_in_fiber(argc, argv,
                 {{"spawn", timed(spawn)},
                  {"yield", timed(yield)},
                  {"ping_pong", timed([] { return pass_token(1); })},
                  {"ring", timed([] { return pass_token(parameter("goroutines")); })},
                  {"buffered", timed(buffered)},
                  {"request_reply", timed(request_reply)},
                  {"broadcast", timed(broadcast)},
                  {"sieve", timed(sieve)},
                  {"fork_join", timed(fork_join)},
                  {"skynet", timed(skynet)}});
}
