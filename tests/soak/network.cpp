// network.cpp: deeds with pipes, and with TCP, UDP, TLS and HTTP on the loopback interface.
#include <array>

#include <gort/http.hpp>
#include <gort/tls.hpp>

#include "soak/deeds.hpp"
#include "tls/certificates.hpp"

namespace gort::test {
namespace {

constexpr const char* any_port = "127.0.0.1:0";

std::string make_text(actor& self) {
    std::string text(1 + self.below(self.below(16) == 0 ? 300'000 : 2000), ' ');
    for (std::size_t index = 0; index < text.size(); index += 61) text[index] = static_cast<char>('a' + self.below(26));
    return text;
}

/// Closing it leaves no port in TIME_WAIT, of which a long run would use up all.
net::conn connect_to(const net::listener& listener) {
    net::conn client = net::dial("tcp", listener.addr().to_string());
    client.set_linger(std::chrono::seconds(0));
    return client;
}

template <class Stream>
void require_echo(actor& self, const Stream& client) {
    const std::string text = make_text(self);
    std::string echoed(text.size(), '\0');
    auto writing = gort::async([&] { client.write(text); });
    read_full(client, echoed);
    writing.get();
    require(echoed == text, "a stream echoes every byte in order");
}

template <class Stream>
void echo(const Stream& peer) {
    std::error_code reset_by_client;
    gort::copy(peer, peer, reset_by_client);
}

/// Timeouts are off, since the process may be suspended.
struct servers {
    servers() {
        identity();
        accept_on(plain_port, [](const net::conn& peer) { echo(peer); });
        accept_on(tls_port, [](net::conn peer) {
            std::error_code reset_by_client;
            const tls::conn secure = tls::server(std::move(peer), identity(), reset_by_client);
            if (secure) echo(secure);
        });
        running.go([this] { web.serve(web_port); });
    }

    ~servers() {
        plain_port.close();
        tls_port.close();
        web.close();
    }

    template <class Serve>
    void accept_on(const net::listener& listener, Serve serve) {
        running.go([&, serve] {
            std::error_code error;
            while (net::conn peer = listener.accept(error)) running.go(serve, std::move(peer));
            require(error == errc::closed, "only closing ends a listener");
        });
    }

    static void answer(http::request& request, http::response& response) {
        if (request.path() == "/abandoned") {
            response.flush();
            request.context().done().recv();
            return;
        }
        const std::string body = read_all(request.body());
        response.header("Content-Length", std::to_string(body.size()));
        response.write(body);
    }

    static const authority& certificates() {
        static const authority made;
        return made;
    }

    static const tls::server_identity& identity() {
        static const tls::server_identity issued(certificates().issue("soak"));
        return issued;
    }

    net::listener plain_port = net::listen("tcp", any_port);
    net::listener tls_port = net::listen("tcp", any_port);
    net::listener web_port = net::listen("tcp", any_port);
    http::server web{answer, {.header_timeout = {}, .idle_timeout = {}, .read_timeout = {}, .write_timeout = {}}};
    wait_group running;
};

void echo_over_tcp(const servers& own, actor& self) {
    const net::conn client = connect_to(own.plain_port);
    std::array<char, 1> byte{};
    std::error_code error;
    client.set_read_deadline(now() + microseconds(self.below(200)));
    client.read(byte, error);
    require(error == std::errc::timed_out, "a deadline ends a read");
    client.set_read_deadline(no_deadline);
    require_echo(self, client);

    auto reading = gort::async([&] { client.read(byte, error); });
    self.dawdle();
    client.close();
    reading.get();
    require(error == errc::closed, "closing ends a read");
}

void echo_over_tls(const servers& own, actor& self) {
    if (self.below(4) != 0) return self.dawdle();
    require_echo(self, tls::client(connect_to(own.tls_port),
                                   {.ca_file = servers::certificates().ca_file(), .server_name = "localhost"}));
}

void post_over_http(const servers& own, actor& self) {
    const net::conn client = connect_to(own.web_port);
    buffered_reader answers(client);
    const auto require_success = [&] {
        require(answers.read_line() == "HTTP/1.1 200 OK", "a request succeeds");
        while (!answers.read_line().value().empty()) {
        }
    };
    for (std::size_t left = self.below(4); left > 0; --left) {
        const std::string text = make_text(self);
        client.write("POST / HTTP/1.1\r\nHost: soak\r\nContent-Length: " + std::to_string(text.size()) + "\r\n\r\n" +
                     text);
        require_success();
        std::string echoed(text.size(), '\0');
        read_full(answers, echoed);
        require(echoed == text, "a response belongs to its request");
    }
    client.write("GET /abandoned HTTP/1.1\r\nHost: soak\r\n\r\n");
    require_success();
}

void send_datagrams(actor& self) {
    const net::packet_conn sender = net::listen_packet("udp", any_port);
    const net::packet_conn receiver = net::listen_packet("udp", any_port);
    const std::string text(self.below(1000), 'u');
    auto sending = gort::async([&] { sender.write_to(text, receiver.addr()); });
    std::array<char, 1000> buffer{};
    const net::datagram arrived = receiver.read_from(buffer);
    sending.get();
    require(arrived.size == text.size() && arrived.from == sender.addr(), "a datagram arrives whole");
}

void fill_a_pipe(actor& self) {
    const std::string text = make_text(self);
    auto [from, to] = gort::pipe();
    go([text, end = std::move(to)] { end.write(text); });
    require(read_all(from) == text, "a pipe passes every byte, and then ends");
}

}  // namespace

std::vector<deed> network_deeds() {
    const auto own = std::make_shared<servers>();
    const auto with_servers = [&](auto* perform) { return [own, perform](actor& self) { perform(*own, self); }; };
    return {{"echo_over_tcp", with_servers(echo_over_tcp)},
            {"echo_over_tls", with_servers(echo_over_tls)},
            {"post_over_http", with_servers(post_over_http)},
            {"send_datagrams", send_datagrams},
            {"fill_a_pipe", fill_a_pipe}};
}

}  // namespace gort::test
