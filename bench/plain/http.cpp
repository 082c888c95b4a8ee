// http.cpp: the floor for the HTTP workloads: one epoll loop that answers every read with the same bytes.
//
// It parses nothing and has no timeouts, so what it costs is the kernel's and OpenSSL's.
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <string>

#include "harness/harness.hpp"

namespace {

using namespace bench;

struct client {
    int socket;
    SSL* ssl;
    std::string_view unsent;
    bool is_last = false;
};

SSL_CTX* make_tls_context() {
    SSL_CTX* context = SSL_CTX_new(TLS_server_method());
    const char* pem = std::getenv("BENCH_PEM");
    if (SSL_CTX_use_certificate_chain_file(context, pem) != 1 ||
        SSL_CTX_use_PrivateKey_file(context, pem, SSL_FILETYPE_PEM) != 1) {
        fail("cannot load BENCH_PEM");
    }
    SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256");
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_mode(context, SSL_MODE_NO_AUTO_CHAIN);
    SSL_CTX_set_num_tickets(context, 1);
    SSL_CTX_set_read_ahead(context, 1);
    return context;
}

int open_listener() {
    const int listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    const int on = 1;
    setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);  // Accepted sockets inherit it.
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    if (bind(listener, generic, size) != 0 || listen(listener, SOMAXCONN) != 0) fail("cannot listen");
    getsockname(listener, generic, &size);
    report("port", ntohs(address.sin_port));
    return listener;
}

/// After a read or write that moved nothing: whether it only has to wait.
bool is_blocked(const client& peer, long result) {
    return peer.ssl != nullptr ? SSL_want(peer.ssl) != SSL_NOTHING && errno == EAGAIN : result < 0 && errno == EAGAIN;
}

/// False once the client is done with.
bool answer(client& peer, std::string_view response) {
    if (peer.unsent.empty()) {
        static std::array<char, 4096> input;
        errno = 0;
        const long count = peer.ssl != nullptr ? SSL_read(peer.ssl, input.data(), input.size())
                                               : recv(peer.socket, input.data(), input.size(), 0);
        if (count <= 0) return is_blocked(peer, count);
        const std::string_view request(input.data(), static_cast<std::size_t>(count));
        peer.is_last = request.ends_with("close\r\n\r\n") || request.ends_with("HTTP/1.0\r\n\r\n");
        peer.unsent = response;
        const int on = 1;  // The last response shares a packet with the close, as gort's does.
        if (peer.is_last) setsockopt(peer.socket, IPPROTO_TCP, TCP_CORK, &on, sizeof on);
    }
    while (!peer.unsent.empty()) {
        const long count = peer.ssl != nullptr
                               ? SSL_write(peer.ssl, peer.unsent.data(), static_cast<int>(peer.unsent.size()))
                               : send(peer.socket, peer.unsent.data(), peer.unsent.size(), 0);
        if (count <= 0) return is_blocked(peer, count);
        peer.unsent.remove_prefix(static_cast<std::size_t>(count));
    }
    if (peer.is_last && peer.ssl != nullptr) SSL_shutdown(peer.ssl);
    return !peer.is_last;
}

void accept_all(int listener, int poller, SSL_CTX* tls) {
    for (int socket = 0; (socket = accept4(listener, nullptr, nullptr, SOCK_NONBLOCK)) >= 0;) {
        SSL* ssl = tls != nullptr ? SSL_new(tls) : nullptr;
        if (ssl != nullptr) {
            SSL_set_fd(ssl, socket);
            SSL_set_accept_state(ssl);
        }
        epoll_event interest{.events = EPOLLIN | EPOLLOUT | EPOLLET, .data = {new client{socket, ssl}}};
        epoll_ctl(poller, EPOLL_CTL_ADD, socket, &interest);
    }
}

void serve() {
    std::signal(SIGPIPE, SIG_IGN);
    const number size = parameter("response_bytes");
    const std::string response =
        "HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nDate: Thu, 01 Jan 1970 00:00:00 GMT\r\n" +
        std::string(parameter("close") != 0 ? "Connection: close\r\n" : "") +
        "Content-Length: " + std::to_string(size) + "\r\n\r\n" + std::string(size, 'x');
    SSL_CTX* tls = parameter("tls") != 0 ? make_tls_context() : nullptr;
    const int listener = open_listener();
    const int poller = epoll_create1(0);
    epoll_event interest{.events = EPOLLIN, .data = {nullptr}};
    epoll_ctl(poller, EPOLL_CTL_ADD, listener, &interest);

    for (std::array<epoll_event, 128> events{};;) {
        const int count = epoll_wait(poller, events.data(), events.size(), -1);
        for (int index = 0; index < count; ++index) {
            auto* peer = static_cast<client*>(events[index].data.ptr);
            if (peer == nullptr) {
                accept_all(listener, poller, tls);
            } else if (!answer(*peer, response)) {
                SSL_free(peer->ssl);
                close(peer->socket);
                delete peer;
            }
        }
    }
}

}  // namespace

int main(int argc, char** argv) {
    choose(argc, argv, {{"serve", serve}})();
}
