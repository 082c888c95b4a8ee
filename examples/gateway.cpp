// An HTTPS gateway to TCP back ends. Each request's body goes to the next back end, whose reply is the response.
//
//   gateway 127.0.0.1:8443 cert.pem key.pem 2000 100 127.0.0.1:7001 127.0.0.1:7002
//
// A request has 2000 ms, and 100 are served at once. SIGTERM lets those under way finish.
#include <atomic>
#include <chrono>
#include <iostream>
#include <memory>
#include <string>
#include <vector>

#include <gort/gort.hpp>
#include <gort/http.hpp>

namespace {

struct gateway {
    std::chrono::milliseconds timeout;
    gort::semaphore places;
    std::vector<std::string> back_ends;
    std::atomic<std::size_t> turn{0};

    void handle(gort::http::request& request, gort::http::response& response) {
        if (!places.try_acquire()) {
            response.header("Retry-After", "1");
            return refuse(response, 503, "too busy\n");
        }
        const std::unique_ptr<gort::semaphore, void (*)(gort::semaphore*)> place(
            &places, [](gort::semaphore* taken) { taken->release(); });

        // Every wait below ends when the time is up, or when the client leaves.
        const gort::cancel_source limit = gort::with_timeout(request.context(), timeout);
        const gort::context& ctx = limit.context();
        bool has_replied = false;
        try {
            const std::string question = gort::read_all(ctx, request.body());
            const gort::net::conn back_end = gort::net::dial(ctx, "tcp", back_ends[turn++ % back_ends.size()]);

            // A back end may reply before it has read everything, so the two directions run at once.
            gort::group sending(ctx);
            sending.go([&] {
                std::error_code seen_by_the_reader;
                back_end.write(sending.context(), question, seen_by_the_reader);
                if (!seen_by_the_reader) back_end.close_write(seen_by_the_reader);
            });
            gort::buffered_reader reply(back_end);
            reply.peek(ctx, 1);
            has_replied = true;
            response.header("Content-Type", "application/octet-stream");
            gort::copy(ctx, response, reply);
        } catch (const std::system_error& failure) {
            if (has_replied) throw;  // Too late for a status: the server cuts the response.
            const bool is_late = failure.code() == std::errc::timed_out;
            refuse(response, is_late ? 504 : 502, is_late ? "out of time\n" : "no answer\n");
        }
    }

    static void refuse(gort::http::response& response, int status, std::string_view why) {
        response.status(status);
        response.write(why);
    }
};

void run(const std::vector<std::string>& words) {
    const gort::signal_set signals({SIGINT, SIGTERM});
    gateway relay{std::chrono::milliseconds(std::stoi(words[3])),
                  gort::semaphore(std::stoi(words[4])),
                  {words.begin() + 5, words.end()}};
    const gort::http::server server([&](auto& request, auto& response) { relay.handle(request, response); },
                                    {.tls = gort::tls::config{.cert_file = words[1], .key_file = words[2]}});
    const gort::net::listener listener = gort::net::listen("tcp", words[0]);
    std::cout << "listening on " << listener.addr() << '\n' << std::flush;

    gort::group serving;
    serving.go([&] { server.serve(listener); });
    gort::select(gort::on_recv(signals.chan()), gort::on_recv(serving.context().done()));

    const gort::cancel_source grace = gort::with_timeout(gort::background(), 2 * relay.timeout);
    std::error_code cut_short;
    server.shutdown(grace.context(), cut_short);
    serving.wait();
    std::cout << (cut_short ? "stopped, closing what was left\n" : "stopped\n");
}

}  // namespace

int main(int argc, char** argv) {
    if (argc < 7) {
        std::cerr << "usage: gateway ADDRESS CERT_FILE KEY_FILE TIMEOUT_MS MOST_AT_ONCE BACK_END...\n";
        return 2;
    }
    try {
        run({argv + 1, argv + argc});
    } catch (const std::exception& failure) {
        std::cerr << "gateway: " << failure.what() << '\n';
        return 1;
    }
}
