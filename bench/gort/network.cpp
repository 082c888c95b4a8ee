// network.cpp: both ends of loopback connections, with one goroutine for each end.
#include <memory>

#include "support.hpp"

namespace {

using namespace bench;
using namespace std::chrono_literals;
namespace net = gort::net;

constexpr number spare_room = 512;
constexpr number lines_in_block = 1000;

/// Aligned as Go's allocator would have it, since that changes the speed of the kernel's copies.
class message_buffer : public std::span<char> {
public:
    explicit message_buffer(std::size_t size = parameter("bytes")) : storage_(size + alignment) {
        void* start = storage_.data();
        std::size_t room = storage_.size();
        span::operator=({static_cast<char*>(std::align(alignment, size, start, room)), size});
    }

private:
    static constexpr std::size_t alignment = 64;
    std::vector<char> storage_;
};

/// Calls `handle(connection)` in a goroutine for each client, until the process ends. Returns the address.
template <class Handle>
std::string serve(const Handle& handle) {
    net::listener listener = net::listen("tcp", "127.0.0.1:0");
    std::string where = listener.addr().to_string();
    gort::go([handle = std::decay_t<const Handle>(handle), listener = std::move(listener)] {
        for (;;) gort::go(handle, listener.accept());
    });
    return where;
}

/// Reads as servers do, with room to spare. The clients read as framed protocols do, exactly what they expect.
void echo_messages(const net::conn& client) {
    const number size = parameter("bytes");
    const message_buffer buffer(size + spare_room);
    for (std::error_code error; !error;) {
        client.set_deadline(gort::now() + 1min);
        std::size_t filled = 0;
        while (filled < size) {
            const std::size_t count = client.read(buffer.subspan(filled), error);
            if (count == 0) return;
            filled += count;
        }
        client.write(buffer.first(filled), error);
    }
}

void echo() {
    const std::string where = serve(echo_messages);
    std::vector<net::conn> clients(parameter("connections"));
    for (net::conn& each : clients) each = net::dial("tcp", where);
    const std::vector<message_buffer> messages(clients.size());
    const number trips = parameter("trips");
    timed([&] {
        return sum_over_goroutines(clients.size(), [&](number index) {
            const std::span<char> message = messages[index];
            for (number trip = 0; trip < trips; ++trip) {
                message.back() = static_cast<char>(trip);
                clients[index].set_deadline(gort::now() + 1min);
                clients[index].write(message);
                message.back() = static_cast<char>(~trip);
                gort::read_full(clients[index], message);
                if (message.back() != static_cast<char>(trip)) fail("wrong result: the echo differs");
            }
            return trips;
        });
    })();
}

void churn() {
    const std::string where = serve([](const net::conn& client) {
        std::array<char, 1> byte{};
        std::error_code error;
        while (client.read(byte, error) != 0) client.write(byte);
    });
    const number count = parameter("n");
    timed([&] {
        return sum_over_goroutines(parameter("clients"), [&](number) {
            for (number made = 0; made < count; ++made) {
                const net::conn server = net::dial("tcp", where);
                std::array<char, 1> byte{};
                server.write("x");
                if (server.read(byte) != 1 || byte[0] != 'x') fail("wrong result: the echo differs");
                server.set_linger(0s);  // Or the ports would run out in TIME_WAIT.
            }
            return count;
        });
    })();
}

void udp() {
    net::packet_conn socket = net::listen_packet("udp", "127.0.0.1:0");
    std::vector<net::conn> clients(parameter("clients"));
    for (net::conn& each : clients) each = net::dial("udp", socket.addr().to_string());
    gort::go([socket = std::move(socket)] {
        for (std::array<char, 2048> buffer{};;) {
            const auto [size, from] = socket.read_from(buffer);
            socket.write_to({buffer.data(), size}, from);
        }
    });
    const number trips = parameter("trips");
    timed([&] {
        return sum_over_goroutines(clients.size(), [&](number index) {
            std::string message(parameter("bytes"), 'x');
            for (number trip = 0; trip < trips; ++trip) {
                clients[index].write(message);
                if (clients[index].read(message) != message.size()) fail("wrong result: the echo differs");
            }
            return trips;
        });
    })();
}

void lines() {
    const number blocks = parameter("blocks");
    const number length = parameter("bytes");
    std::string block;
    for (number count = 0; count < lines_in_block; ++count) block += std::string(length, 'x') + '\n';
    const std::string where = serve([block, blocks](const net::conn& client) {
        for (number count = 0; count < blocks; ++count) client.write(block);
    });
    timed([&] {
        gort::buffered_reader input(net::dial("tcp", where));
        number total = 0;
        while (const auto line = input.read_line()) total += line->size();
        expect("the bytes", total, blocks * lines_in_block * length);
        return blocks * lines_in_block;
    })();
}

}  // namespace

int main(int argc, char** argv) {
    run_in_goroutine(argc, argv, {{"echo", echo}, {"churn", churn}, {"udp", udp}, {"lines", lines}});
}
