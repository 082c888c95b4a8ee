// An echo server with one goroutine for each connection.
//
// `echo_server 127.0.0.1:7000` serves that address. With no argument it serves a few clients of its own and ends.

#include <gort/gort.hpp>

#include <iostream>

using namespace std::chrono_literals;

namespace {

/// Returns once `ctx` is done and every client has been let go.
void serve(const gort::context& ctx, const gort::net::listener& listener) {
    gort::wait_group clients;
    while (!ctx.err()) {
        std::error_code error;
        gort::net::conn client = listener.accept(ctx, error);
        if (!error) {
            clients.go([&ctx, client = std::move(client)] {
                std::error_code ignored;  // A client that fails concerns nobody else.
                gort::copy(ctx, client, client, ignored);
            });
        } else if (!ctx.err()) {
            std::cerr << "accept: " << error.message() << '\n';
            gort::sleep_for(100ms);  // Descriptors have run out, most likely.
        }
    }
}

std::string ask(const std::string& address, const std::string& text) {
    const gort::net::conn server = gort::net::dial("tcp", address);
    server.set_deadline(gort::now() + 30s);
    server.write(text);
    server.close_write();
    return gort::read_all(server);
}

}  // namespace

int main(int argc, char** argv) try {
    const gort::net::listener listener = gort::net::listen("tcp", argc > 1 ? argv[1] : "127.0.0.1:0");
    if (argc > 1) serve(gort::background(), listener);

    gort::wait_group server;
    const gort::cancel_source running = gort::with_cancel(gort::background());
    server.go(serve, running.context(), std::cref(listener));
    std::vector<gort::future<std::string>> replies;
    for (const char* text : {"one", "two", "three"}) {
        replies.push_back(gort::async(ask, listener.addr().to_string(), text));
    }
    for (auto& reply : replies) std::cout << reply.get() << '\n';
} catch (const std::system_error& failure) {
    std::cerr << failure.what() << '\n';
    return 1;
}
