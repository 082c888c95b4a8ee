// A chat server. A client sends its name and then lines, which everyone gets. The server sends PING every second and
// drops whoever says nothing, not even PONG, for a minute. A client that falls behind is evicted, and holds up nobody.
//
// `chat_server 127.0.0.1:7000` serves that address. With no argument it plays a short scene and ends.

#include <gort/gort.hpp>

#include <iostream>
#include <map>

using namespace std::chrono_literals;

namespace {

constexpr std::size_t most_unsent_lines = 64;
constexpr std::size_t longest_line = 4096;

struct timing {
    std::chrono::milliseconds heartbeat = 1s;
    std::chrono::milliseconds longest_silence = 1min;
};

class room {
public:
    explicit room(timing times) : times_(times) {}

    /// Returns once the listener is closed and the last client has gone.
    void serve(const gort::net::listener& listener) {
        gort::wait_group clients;
        for (std::error_code error; error != gort::errc::closed;) {
            gort::net::conn client = listener.accept(error);
            if (client) clients.go(&room::attend, this, std::move(client));
            if (error) gort::sleep_for(10ms);
        }
    }

private:
    struct member {
        gort::chan<std::string> outbox{most_unsent_lines};
        gort::cancel_source stay = gort::with_cancel(gort::background());
    };

    void attend(const gort::net::conn& client) {
        const member self;
        gort::buffered_reader input(client);
        std::error_code error;
        const auto next_line = [&] {
            client.set_read_deadline(gort::now() + times_.longest_silence);
            return input.read_line(self.stay.context(), longest_line, error);
        };
        const std::optional<std::string> name = next_line();
        if (!name) return;
        if (!join(*name, self)) {
            client.write("* that name is taken\n", error);
            return;
        }
        gort::wait_group writer;
        writer.go([&] { deliver(client, self); });
        broadcast("* " + *name + " joined");
        while (const auto line = next_line()) {
            if (*line != "PONG") broadcast(*name + ": " + *line);
            gort::yield();  // Lets the writers keep up with a burst.
        }
        leave(*name);
        self.stay.cancel();
        const char* reason = error == std::errc::timed_out ? " fell silent" : " left";
        broadcast("* " + *name + (error == gort::errc::canceled ? " was too slow" : reason));
    }

    void deliver(const gort::net::conn& client, const member& self) const {
        const gort::context& ctx = self.stay.context();
        const gort::ticker heartbeat(times_.heartbeat);
        for (std::error_code error; !error;) {
            std::optional<std::string> line;
            gort::select(gort::on_recv(self.outbox, line), gort::on_recv(heartbeat.chan()), gort::on_recv(ctx.done()));
            client.write(ctx, line.value_or("PING") + '\n', error);
        }
    }

    bool join(const std::string& name, const member& self) {
        const std::lock_guard guard(lock_);
        return members_.emplace(name, &self).second;
    }

    void leave(const std::string& name) {
        const std::lock_guard guard(lock_);
        members_.erase(name);
    }

    void broadcast(const std::string& line) {
        const std::lock_guard guard(lock_);
        for (const auto& [name, each] : members_) {
            if (!each->outbox.try_send(line)) each->stay.cancel();
        }
    }

    timing times_;
    gort::mutex lock_;
    std::map<std::string, const member*> members_;
};

class guest {
public:
    guest(const gort::net::listener& server, const std::string& name)
        : input_(gort::net::dial("tcp", server.addr().to_string())) {
        say(name);
    }

    void say(const std::string& line) { input_.stream().write(line + '\n'); }

    /// Answers heartbeats meanwhile.
    std::string hear() {
        for (;;) {
            const std::optional<std::string> line = input_.read_line();
            if (line != "PING") return line.value();
            say("PONG");
        }
    }

private:
    gort::buffered_reader<gort::net::conn> input_;
};

void play_scene(const gort::net::listener& server) {
    guest ann(server, "ann");
    std::cout << ann.hear() << '\n';
    {
        guest bob(server, "bob");
        std::cout << ann.hear() << '\n';
        bob.say("hello");
        std::cout << ann.hear() << '\n';
        // Bob talks and never listens.
        std::string line;
        do {
            try {
                bob.say(std::string(longest_line, '!'));
            } catch (const std::system_error&) {
                // He has been thrown out, as Ann is about to hear.
            }
            line = ann.hear();
        } while (line.starts_with("bob: "));
        std::cout << line << '\n';
    }
    const guest mute(server, "mute");
    std::cout << ann.hear() << '\n';
    std::cout << ann.hear() << '\n';
}

}  // namespace

int main(int argc, char** argv) try {
    const gort::net::listener listener = gort::net::listen("tcp", argc > 1 ? argv[1] : "127.0.0.1:0");
    room chat(argc > 1 ? timing{} : timing{.heartbeat = 50ms, .longest_silence = 2s});
    auto serving = gort::async([&] { chat.serve(listener); });
    if (argc == 1) {
        play_scene(listener);
        listener.close();
    }
    serving.get();
} catch (const std::system_error& failure) {
    std::cerr << failure.what() << '\n';
    return 1;
}
