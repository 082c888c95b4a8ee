// site.hpp: a server on loopback for the length of a test, and a client that speaks raw bytes.
#pragma once

#include <gtest/gtest.h>

#include <chrono>
#include <filesystem>
#include <string>
#include <utility>

#include <gort/gort.hpp>
#include <gort/http.hpp>

namespace gort::test {

inline void echo(http::request& request, http::response& response) {
    response.write(std::string(request.target()) + " " + read_all(request.body()));
}

/// `text` without its Date lines, which change.
inline std::string undated(std::string text) {
    for (std::size_t start = 0; (start = text.find("\r\nDate: ", start)) != std::string::npos;) {
        text.erase(start, text.find("\r\n", start + 1) - start);
    }
    return text;
}

/// Reads up to and including `ending`, or to the end of the stream.
std::string read_through(const auto& stream, std::string_view ending) {
    std::string text;
    for (char next = 0; !text.ends_with(ending) && stream.read(std::span(&next, 1)) == 1;) text += next;
    return undated(text);
}

inline std::string get(std::string_view target, std::string_view more_headers = {}) {
    return "GET " + std::string(target) + " HTTP/1.1\r\nHost: h\r\n" + std::string(more_headers) + "\r\n";
}

inline std::string post(std::string_view headers_and_body) {
    return "POST / HTTP/1.1\r\nHost: h\r\n" + std::string(headers_and_body);
}

class site {
public:
    explicit site(http::handler handler = echo, http::options options = {})
        : server(std::move(handler), with_log(std::move(options))) {
        serving_.go([this] { server.serve(listener); });
    }
    ~site() { server.close(); }

    std::string address() const { return listener.addr().to_string(); }

    net::conn send(std::string_view bytes) const {
        net::conn client = net::dial("tcp", address());
        client.write(bytes);
        return client;
    }

    /// Sends `bytes` and then the end of the stream, and returns all that comes back.
    std::string ask(std::string_view bytes) const {
        const net::conn client = send(bytes);
        client.close_write();
        return undated(read_all(client));
    }

    int status_of(std::string_view bytes) const { return std::stoi(ask(bytes).substr(std::size("HTTP/1.1"))); }

    const chan<std::string> errors{100};
    const net::listener listener = net::listen("tcp", "127.0.0.1:0");
    const http::server server;

private:
    http::options with_log(http::options options) const {
        options.on_error = [this](std::string_view message, const auto&) {
            (void)errors.try_send(std::string(message));
        };
        return options;
    }

    wait_group serving_;
};

}  // namespace gort::test
