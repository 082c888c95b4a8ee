// network.cpp: the echo as bare epoll loops, the floor for any runtime: one send and one recv at each end of a trip.
//
// Each thread has both ends of its share of the connections, so threads never wake each other. There are no deadlines.
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <deque>
#include <span>
#include <thread>

#include "harness/harness.hpp"

namespace {

using namespace bench;

int checked(long result) {
    if (result < 0) fail(std::strerror(errno));
    return static_cast<int>(result);
}

class loop {
public:
    void add(int socket, bool is_client) {
        const int on = 1;
        checked(setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)));
        end& added = (is_client ? clients_ : servers_).emplace_back(end{socket, is_client});
        epoll_event event{.events = EPOLLIN | EPOLLET, .data = {.ptr = &added}};
        checked(epoll_ctl(set_, EPOLL_CTL_ADD, socket, &event));
    }

    void run(number trips) {
        for (end& each : clients_) {
            each.trips_left = trips;
            send_from(each);
        }
        std::array<epoll_event, 128> events{};
        for (std::size_t active = clients_.size(); active > 0;) {
            const int count = checked(epoll_wait(set_, events.data(), events.size(), -1));
            for (const epoll_event& event : std::span(events).first(static_cast<std::size_t>(count))) {
                end& ready = *static_cast<end*>(event.data.ptr);
                require_whole(recv(ready.socket, message_.data(), message_.size(), MSG_DONTWAIT));
                if (ready.is_client && --ready.trips_left == 0) {
                    --active;
                } else {
                    send_from(ready);
                }
            }
        }
    }

private:
    struct end {
        int socket;
        bool is_client;
        number trips_left = 0;
    };

    void send_from(const end& from) {
        require_whole(send(from.socket, message_.data(), message_.size(), MSG_DONTWAIT));
    }
    void require_whole(long result) const {
        if (static_cast<std::size_t>(checked(result)) != message_.size()) fail("a message was split");
    }

    int set_ = checked(epoll_create1(0));
    std::string message_ = std::string(parameter("bytes"), 'x');
    std::deque<end> clients_;
    std::deque<end> servers_;
};

void echo() {
    sockaddr_in where{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    auto* const raw = reinterpret_cast<sockaddr*>(&where);
    socklen_t size = sizeof(where);
    const int listener = checked(socket(AF_INET, SOCK_STREAM, 0));
    checked(bind(listener, raw, size));
    checked(listen(listener, 1));
    checked(getsockname(listener, raw, &size));

    std::vector<loop> loops(procs());
    const number connections = parameter("connections");
    for (number index = 0; index < connections; ++index) {
        const int client = checked(socket(AF_INET, SOCK_STREAM, 0));
        checked(connect(client, raw, size));
        loops[index % loops.size()].add(client, true);
        loops[index % loops.size()].add(checked(accept(listener, nullptr, nullptr)), false);
    }
    const number trips = parameter("trips");
    timed([&] {
        std::vector<std::jthread> threads;
        for (loop& each : std::span(loops).subspan(1)) threads.emplace_back(&loop::run, &each, trips);
        loops.front().run(trips);
        return trips * connections;
    })();
}

}  // namespace

int main(int argc, char** argv) {
    choose(argc, argv, {{"echo", echo}})();
}
