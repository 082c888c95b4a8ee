// http.cpp: the server that the HTTP workloads load. It prints its port and serves until it is killed.
#include <array>
#include <cstdlib>
#include <string>

#include <gort/http.hpp>

#include "support.hpp"

namespace {

using namespace bench;

[[gnu::noinline]] number count_bytes(gort::http::body_reader& body) {
    std::array<char, 32 * 1024> buffer;  // The size that Go's io.Copy uses.
    number total = 0;
    while (const std::size_t count = body.read(buffer)) total += count;
    return total;
}

void serve() {
    const std::string body(parameter("response_bytes"), 'x');
    const number request_bytes = parameter("request_bytes");
    const bool uses_context = parameter("context") != 0;
    gort::http::options options;
    if (parameter("tls") != 0) options.tls = {.cert_file = std::getenv("BENCH_PEM")};

    const gort::http::server server(
        [&](gort::http::request& request, gort::http::response& response) {
            if (request_bytes > 0) expect("the body's size", count_bytes(request.body()), request_bytes);
            if (uses_context) request.context().throw_if_done();
            response.header("Content-Type", "text/plain");
            response.write(body);
        },
        options);
    const gort::net::listener listener = gort::net::listen("tcp", "127.0.0.1:0");
    report("port", listener.addr().port());
    server.serve(listener);
}

}  // namespace

int main(int argc, char** argv) {
    run_in_goroutine(argc, argv, {{"serve", serve}});
}
