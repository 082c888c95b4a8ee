// setup.hpp: a `tls::config` loaded into OpenSSL, and shared by the connections that use it.
//
// Invariant: a setup never changes once it is made. Changed files make a new one.
#pragma once

#include <openssl/ssl.h>

#include <memory>
#include <string>
#include <vector>

#include <gort/tls.hpp>

namespace gort::detail {

enum class tls_role { client, server };

template <auto Free>
struct openssl_deleter {
    void operator()(auto* object) const noexcept { Free(object); }
};

class tls_setup {
public:
    /// Reads the files. Throws `std::system_error`, naming the one at fault.
    tls_setup(tls_role role, const tls::config& settings);
    tls_setup(const tls_setup&) = delete;
    tls_setup& operator=(const tls_setup&) = delete;

    /// The same, unless these settings have been loaded lately and their files have not changed. It may park.
    static std::shared_ptr<const tls_setup> shared(tls_role role, const tls::config& settings);

    tls_role role() const noexcept { return role_; }
    SSL_CTX* first_context() const noexcept { return contexts_.front().get(); }

private:
    void add_context(const tls::config& settings, const tls::key_pair& identity);
    void configure_client(SSL_CTX* context, const tls::config& settings) const;
    void configure_server(SSL_CTX* context, const tls::config& settings);

    static int choose_certificate(SSL* ssl, int* alert, void* self) noexcept;
    static int choose_protocol(SSL* ssl, const unsigned char** chosen, unsigned char* chosen_size,
                               const unsigned char* offered, unsigned offered_size, void* self) noexcept;

    tls_role role_;
    std::vector<unsigned char> protocols_;  ///< ALPN's wire format: each name after its length.
    std::vector<std::unique_ptr<SSL_CTX, openssl_deleter<SSL_CTX_free>>> contexts_;  ///< One for each certificate.
};

}  // namespace gort::detail
