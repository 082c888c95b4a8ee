// sqlite [GOROUTINES]: goroutines use SQLite on one file, with no wrapper and no word to gort, while a heartbeat
// measures how late it is woken. SQLite blocks its thread in locks, sleeps and writes; gort hands the P on each time.
#include <sqlite3.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <iostream>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include <gort/gort.hpp>

using namespace std::chrono_literals;

namespace {

class database {
public:
    explicit database(const std::filesystem::path& file) {
        sqlite3* opened = nullptr;
        const int result = sqlite3_open(file.c_str(), &opened);
        connection_.reset(opened);
        check(result);
        sqlite3_busy_timeout(opened, 60'000);  // SQLite waits for its turn to write by sleeping.
        run("pragma synchronous = normal");
    }

    /// Returns the last row's first column, or nothing.
    std::string run(const std::string& statements) const {
        std::string answer;
        const auto keep = [](void* kept, int /*count*/, char** columns, char** /*names*/) {
            *static_cast<std::string*>(kept) = columns[0] != nullptr ? columns[0] : "";
            return 0;
        };
        check(sqlite3_exec(connection_.get(), statements.c_str(), keep, &answer, nullptr));
        return answer;
    }

private:
    void check(int result) const {
        if (result != SQLITE_OK) throw std::runtime_error(std::string("SQLite: ") + sqlite3_errstr(result));
    }

    std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_{nullptr, sqlite3_close};
};

/// Sleeps 1 ms at a time until `finished` is closed, and returns the most that it overslept.
std::chrono::duration<double, std::milli> heartbeat(gort::recv_chan<void> finished) {
    std::chrono::nanoseconds worst{};
    while (!finished.closed()) {
        const auto due = gort::now() + 1ms;
        gort::sleep_until(due);
        worst = std::max(worst, gort::now() - due);
    }
    return worst;
}

void place_order(const gort::chan<database>& pool, int customer) {
    database borrowed = *pool.recv();
    const std::string id = std::to_string(customer);
    borrowed.run("insert into orders values (" + id + ", " + id + " % 7 + 1)");
    if (borrowed.run("select count(*) from orders where customer = " + id) != "1") {
        throw std::runtime_error("order " + id + " is lost");
    }
    pool.send(std::move(borrowed));
}

void take_orders(const std::filesystem::path& file, int customers) {
    const database shop(file);
    shop.run("pragma journal_mode = wal; create table orders (customer integer primary key, items integer)");

    // A channel makes a pool of connections. Each takes two descriptors, so there is not one for every goroutine.
    const gort::chan<database> pool(64);
    while (pool.size() < pool.capacity()) pool.send(database(file));

    const gort::chan<void> finished;
    auto lateness = gort::async(heartbeat, finished);
    gort::wait_group group;
    for (int customer = 0; customer < customers; ++customer) group.go(place_order, pool, customer);
    group.wait();
    finished.close();

    std::cout << shop.run("select count(*) || ' orders for ' || ifnull(sum(items), 0) || ' items' from orders") << '\n';
    std::cerr << "the 1 ms heartbeat was at worst " << lateness.get().count() << " ms late\n";
}

}  // namespace

int main(int count, char** arguments) {
    const int customers = count > 1 ? std::stoi(arguments[1]) : 1000;
    std::string folder = std::filesystem::temp_directory_path() / "gort-sqlite-XXXXXX";
    if (mkdtemp(folder.data()) == nullptr) throw std::system_error(errno, std::generic_category(), folder);
    take_orders(folder + "/shop.db", customers);
    std::filesystem::remove_all(folder);
}
