// engine.hpp: one connection's OpenSSL state, as a machine from bytes to bytes that knows no socket.
//
// Invariant: no member parks, so a goroutine never changes thread inside OpenSSL. Its user makes the calls take turns.
//
// Rejected: a BIO that parks in the socket. It would hold the SSL object while it waits, so that a reader would shut
// out the writer, and it would come back to another thread's error queue.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <system_error>

#include "tls/setup.hpp"

namespace gort::detail {

class tls_engine {
public:
    static constexpr std::size_t record_size = SSL3_RT_MAX_PLAIN_LENGTH;

    explicit tls_engine(std::shared_ptr<const tls_setup> setup);
    tls_engine(const tls_engine&) = delete;
    tls_engine& operator=(const tls_engine&) = delete;

    /// For a client, before the handshake: the DNS name or IP address that the server must prove.
    void expect_name(std::string name);

    /// These two consume from the front of `input`. Unless they fail or finish, they consume all of it.
    /// True once no handshake message is awaited.
    bool shake_hands(std::string_view& input);
    /// Returns how much of `plain` it filled.
    std::size_t decrypt(std::string_view& input, mutable_buffer plain);

    /// Adds all of `plain` to the output. False on failure, and while a handshake message has come only in part.
    bool encrypt(const_buffer plain);
    /// Adds the closing message to the output.
    void say_goodbye();

    /// What is to be sent, which any of the calls above may add to.
    std::string& output() noexcept { return output_; }
    /// Once set, it stays, and the calls above do nothing.
    std::error_code failure() const noexcept { return failure_; }
    bool peer_said_goodbye() const noexcept { return peer_said_goodbye_; }
    /// Whether `decrypt` has a result without more input.
    bool has_result() const noexcept { return failure_ || peer_said_goodbye_ || SSL_pending(ssl_.get()) > 0; }

    /// Whether the handshake's last output is only a session ticket, which the peer does not wait for.
    bool ends_with_ticket() const noexcept {
        return setup_->role() == tls_role::server && SSL_version(ssl_.get()) == TLS1_3_VERSION;
    }

    std::string alpn() const;
    std::string server_name() const;
    std::string protocol() const;
    std::string peer_subject() const;
    /// The subject of the certificate at which verification failed.
    const std::string& rejected_subject() const noexcept { return rejected_subject_; }

private:
    template <class Call>
    bool attempt(std::string_view& input, Call call);
    static const BIO_METHOD* memory_method();
    static int note_verdict(int is_good, X509_STORE_CTX* store) noexcept;

    std::shared_ptr<const tls_setup> setup_;
    std::unique_ptr<SSL, openssl_deleter<SSL_free>> ssl_;
    std::string_view input_;  ///< Empty between calls.
    std::string output_;
    std::string rejected_subject_;
    std::error_code failure_;
    bool peer_said_goodbye_ = false;
};

}  // namespace gort::detail
