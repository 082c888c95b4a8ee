// connection.hpp: one client's connection, from its accept to its close.
//
// Its goroutine alternates between waiting for the socket and `serve_input`. It holds neither a stack nor a buffer
// from one call of that to the next.
//
// Invariant: the server ends a wait by moving the read deadline, and does so only while no request has
// begun. The goroutine sets its own deadline before it says that it waits.
#pragma once

#include <gort/co/task.hpp>
#include <gort/mutex.hpp>
#include <gort/net.hpp>
#include <gort/wait_group.hpp>

#include "http/exchange.hpp"
#include "http/transport.hpp"

namespace gort::detail {

class http_connection {
public:
    http_connection(http_server_state& server, net::conn socket);

    /// The whole life of the connection. Afterwards it is closed, and no goroutine uses it.
    co::task<void> run();

    /// For any goroutine: ends the connection unless a request is under way, and ends it whatever it is doing.
    void stop_waiting();
    void abort();

private:
    using outcome = http_exchange::outcome;

    bool serve_input() noexcept;
    bool shake_hands();
    outcome serve_requests();
    void begin_wait();
    void apply_wait_deadline() const;
    void end(outcome how) noexcept;
    void linger() const;

    http_server_state& server_;
    const time_point accepted_;
    time_point wait_deadline_;   ///< Changed only while busy.
    bool has_answered_ = false;  ///< The same.
    wait_group watchers_;

    mutex lock_;  ///< Guards the next two, and changes to `transport_`.
    bool is_waiting_ = false;
    bool is_aborted_ = false;
    http_transport transport_;
};

}  // namespace gort::detail
