// exchange.hpp: the buffers and state for answering requests, which a connection borrows while it has any to answer.
//
// Invariant: it is given back only when it holds no input and no output, or when the connection ends.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <system_error>

#include <gort/http.hpp>
#include <gort/mutex.hpp>
#include <gort/wait_group.hpp>

#include "http/head_parser.hpp"
#include "http/outbox.hpp"
#include "http/request_body.hpp"
#include "http/response_writer.hpp"
#include "http/transport.hpp"

namespace gort::detail {

class http_server_state;

class http_exchange {
public:
    /// What the connection does next.
    enum class outcome {
        wait,    ///< For the socket, having found no request.
        rest,    ///< Between requests.
        close,   ///< In good order.
        linger,  ///< The same, but the client may still be sending.
        cut,     ///< So that the client sees a failure.
    };

    explicit http_exchange(const http_server_state& server);

    /// Answers requests until there is no more input at hand. A head that has begun is waited for: the first until
    /// `first_deadline`, if that is given. `watchers` counts goroutines that use the socket.
    outcome serve(const http_transport& transport, wait_group& watchers, std::optional<time_point> first_deadline);

    /// False once an unusual request or response has made it large.
    bool is_worth_keeping() const noexcept;

private:
    friend http::request;
    friend http::response;
    friend http::body_reader;

    static constexpr std::size_t input_size = 16 * 1024;

    outcome serve_all(std::optional<time_point> first_deadline);
    std::optional<outcome> read_head(std::optional<time_point> deadline);
    std::optional<outcome> answer();
    outcome fail(const std::exception_ptr& cause);
    outcome refuse(int status);

    const context& request_context();
    /// Passes on the result of sending, and cancels the request if the client cannot be reached.
    std::error_code after_sending(std::error_code error);

    const http_server_state& server_;
    const http::options& options_;
    const http_transport* transport_ = nullptr;
    wait_group* watchers_ = nullptr;

    byte_window input_{input_size};
    head_parser parser_;
    http_outbox outbox_;
    response_writer writer_{outbox_};
    request_body body_{options_, input_, writer_};

    mutex context_lock_;  ///< Guards the next while the handler runs.
    std::shared_ptr<cancel_source> cancellation_;

    http::request request_{*this};
    http::response response_{*this};
};

}  // namespace gort::detail
