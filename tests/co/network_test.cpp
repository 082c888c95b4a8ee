// network_test.cpp: descriptors and sockets, awaited.
#include <gmock/gmock.h>
#include <gort/co.hpp>

#include <array>
#include <string>
#include <system_error>

#include "co/suspension.hpp"
#include "support/procs.hpp"

namespace network_test {

using namespace std::chrono_literals;
namespace co = gort::co;
namespace net = gort::net;
using co::task;
using gort::test::watched_task;

constexpr auto io_wait = gort::detail::activity::io_wait;

struct connected {
    net::listener listener = net::listen("tcp", "127.0.0.1:0");
    net::conn client = net::dial("tcp", listener.addr().to_string());
    net::conn server = listener.accept();
};

task<void> echo(net::conn peer) {
    std::array<char, 64> buffer{};
    for (;;) {
        const std::size_t size = co_await co::read(peer, buffer);
        if (size == 0) co_return;
        co_await co::write(peer, std::string_view(buffer.data(), size));
    }
}

task<std::string> ask(std::string where, std::string question) {  // NOLINT(performance-*): the frame owns them.
    const net::conn server = co_await co::dial("tcp", where);
    const std::array<gort::const_buffer, 2> parts{question, "?"};
    co_await co::write_gathered(server, parts);
    server.close_write();
    co_await co::wait_hang_up(server);
    co_return gort::read_all(server);
}

TEST_PROCS(await_io, tasks_accept_dial_and_echo) {
    constexpr int clients = 20;
    const net::listener listener = net::listen("tcp", "127.0.0.1:0");
    gort::wait_group connections;
    watched_task acceptor([&]() -> task<void> {
        for (int each = 0; each < clients; ++each) connections.go(echo, co_await co::accept(listener));
    });
    acceptor.await_suspension(io_wait);
    std::vector<gort::future<std::string>> answers(clients);
    for (int each = 0; each < clients; ++each) {
        answers[each] = gort::async(ask(listener.addr().to_string(), std::to_string(each)));
    }
    for (int each = 0; each < clients; ++each) EXPECT_EQ(answers[each].get(), std::to_string(each) + "?");
    acceptor.get();
}

TEST_PROCS(await_io, a_long_write_suspends_until_all_is_taken) {
    const connected pair;
    pair.client.set_write_buffer(32 * 1024);
    pair.server.set_read_buffer(128 * 1024);
    const std::string data(2 << 20, 'x');
    watched_task writer([&]() -> task<std::size_t> {
        const std::size_t written = co_await co::write(pair.client, data);
        co_await co::wait_writable(pair.client);
        pair.client.close();
        co_return written;
    });
    writer.await_suspension(io_wait);
    EXPECT_TRUE(gort::read_all(pair.server) == data);
    EXPECT_EQ(writer.get(), data.size());
}

TEST_PROCS(await_io, a_context_a_deadline_or_a_close_ends_a_wait) {
    const connected pair;
    const auto error_after = [&](auto interrupt) {
        const gort::cancel_source source = gort::with_cancel(gort::background());
        watched_task reader([&]() -> task<std::error_code> {
            std::error_code error;
            co_await co::wait_readable(source.context(), pair.server, error);
            co_return error;
        });
        reader.await_suspension(io_wait);
        interrupt(source);
        return reader.get();
    };
    EXPECT_EQ(error_after([](const auto& source) { source.cancel(); }), gort::errc::canceled);
    EXPECT_EQ(error_after([&](const auto& /*source*/) { pair.server.set_deadline(gort::now() + 1ms); }),
              std::errc::timed_out);
    pair.server.set_deadline(gort::no_deadline);
    EXPECT_EQ(error_after([&](const auto& /*source*/) { pair.server.close(); }), gort::errc::closed);
}

TEST(await_io, a_failure_throws_with_the_name_or_sets_the_code) {
    const connected pair;
    const std::string where = pair.listener.addr().to_string();
    pair.client.close();
    const auto write = [&]() -> task<void> { co_await co::write(pair.client, "late"); };
    EXPECT_THAT([&] { gort::run(write); }, testing::ThrowsMessage<std::system_error>(testing::HasSubstr(where)));

    pair.listener.close();
    gort::run([&]() -> task<void> {
        std::error_code error;
        const net::conn refused = co_await co::dial("tcp", where, error);
        EXPECT_EQ(error, std::errc::connection_refused);
        EXPECT_FALSE(refused.is_open());
        co_await co::dial("tcp", "no port", error);
        EXPECT_EQ(error, net::errc::missing_port);
        co_await co::accept(pair.listener, error);
        EXPECT_EQ(error, gort::errc::closed);
    });
}

TEST_PROCS(await_io, datagrams_go_there_and_back) {
    const net::packet_conn server = net::listen_packet("udp", "127.0.0.1:0");
    const net::packet_conn client = net::listen_packet("udp", "127.0.0.1:0");
    watched_task answerer([&]() -> task<std::size_t> {
        std::array<char, 16> buffer{};
        const net::datagram received = co_await co::read_from(server, buffer);
        co_return co_await co::write_to(server, std::string_view(buffer.data(), received.size), received.from);
    });
    answerer.await_suspension(io_wait);
    client.write_to("ping", server.addr());
    std::string reply(4, ' ');
    EXPECT_EQ(client.read_from(reply).from, server.addr());
    EXPECT_EQ(reply, "ping");
    EXPECT_EQ(answerer.get(), 4U);
}

}  // namespace network_test
