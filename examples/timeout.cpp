// timeout.cpp: a limit on one wait, and a deadline for everything that a request does.
#include <gort/gort.hpp>

#include <chrono>
#include <iostream>
#include <optional>
#include <system_error>

using namespace std::chrono_literals;

int main() {
    const gort::chan<int> answers;
    gort::select(gort::on_recv(answers, [] { std::cout << "answered\n"; }),
                 gort::on_timeout(10ms, [] { std::cout << "no answer in time\n"; }));

    const auto request = gort::with_timeout(gort::background(), 10ms);
    gort::group helpers(request.context());
    helpers.go([&] { gort::sleep_for(helpers.context(), 1h); });
    helpers.go([&] { answers.recv(helpers.context()); });
    try {
        helpers.wait();
    } catch (const std::system_error& error) {
        std::cout << "gave up: " << error.code().message() << '\n';
    }
}
