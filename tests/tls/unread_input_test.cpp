// What TLS itself sends, tickets and closing messages, beside the user's bytes.
#include <gtest/gtest.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include <array>
#include <string>

#include <gort/gort.hpp>
#include <gort/tls.hpp>

#include "tls/certificates.hpp"

namespace unread_input_test {

using namespace std::chrono_literals;
namespace net = gort::net;
namespace tls = gort::tls;

/// A connection whose client has sent `greeting`, if any, in one packet with the end of its handshake.
struct secured {
    explicit secured(std::string_view greeting = {}) {
        const gort::test::authority ca;
        const tls::config identity = ca.issue("server");
        const net::listener listener = net::listen("tcp", "127.0.0.1:0");
        gort::future<tls::conn> accepted = gort::async([&] { return tls::server(listener.accept(), identity); });
        net::conn socket = net::dial("tcp", listener.addr().to_string());
        socket.set_option(IPPROTO_TCP, TCP_CORK, greeting.empty() ? 0 : 1);
        client = tls::client(std::move(socket), ca.trusting());
        client.write(greeting);
        client.socket().set_option(IPPROTO_TCP, TCP_CORK, 0);
        server = accepted.get();
    }

    tls::conn client;
    tls::conn server;
};

std::error_code read_error(const tls::conn& source) {
    std::error_code error;
    gort::read_all(source, error);
    return error;
}

TEST(tls_close, over_an_unread_closing_message_still_delivers_all_that_was_written) {
    const secured ends;
    ends.client.close_write();
    ends.server.socket().wait_readable();
    ends.server.set_read_deadline(gort::now());
    // More than the client's kernel takes unread, so the rest is still the server's at the close.
    const std::string answer(256 * 1024, 'x');
    ends.server.socket().set_write_buffer(1 << 20);

    gort::future<void> answered = gort::async([&] {
        ends.server.write(answer);
        ends.server.close();
    });
    gort::select(gort::on_recv(answered.done()),
                 gort::on_timeout(1s));  // Where buffers are smaller, it needs a reader.

    std::error_code error;
    EXPECT_EQ(gort::read_all(ends.client, error).size(), answer.size());
    EXPECT_FALSE(error) << error.message();
    answered.get();
}

TEST(tls_ticket, goes_at_once_to_a_client_that_has_said_nothing) {
    const secured ends;
    std::error_code error;
    ends.client.set_deadline(gort::now() + 10s);
    ends.client.socket().wait_readable(error);
    EXPECT_FALSE(error) << error.message();
}

TEST(tls_ticket, goes_with_the_answer_to_a_client_that_has_spoken) {
    const secured ends("question");
    std::array<char, 8> buffer{};
    ASSERT_EQ(gort::read_full(ends.server, buffer), buffer.size());
    std::error_code error;
    EXPECT_EQ(ends.client.socket().try_read(buffer, error), 0U);

    ends.server.write("answer");
    ends.server.close();

    EXPECT_EQ(gort::read_all(ends.client), "answer");  // Records are numbered, so none before it was left out.
}

TEST(tls_ticket, holds_up_no_alert) {
    const secured ends("question");
    ends.client.socket().write("this is no record");

    EXPECT_EQ(read_error(ends.server), tls::errc::protocol_error);

    ends.client.set_deadline(gort::now() + 10s);
    EXPECT_EQ(read_error(ends.client), tls::errc::protocol_error);
}

}  // namespace unread_input_test
