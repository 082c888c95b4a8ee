// setup.cpp: the TLS policy, and the loading of certificates and keys.
#include "tls/setup.hpp"

#include <openssl/x509v3.h>

#include <algorithm>
#include <climits>

#include "tls/failure.hpp"

namespace gort::detail {
namespace {

// Forward secrecy and authenticated encryption only. AES-128 leads, as in Go and the browsers.
constexpr const char* ciphers_1_2 = "ECDHE+AES128+AESGCM:ECDHE+AESGCM:ECDHE+CHACHA20";
constexpr const char* ciphers_1_3 = "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256";

std::string quoted(const std::string& text) {
    return '"' + text + '"';
}

void load_identity(SSL_CTX* context, const tls::key_pair& identity) {
    // Without this, OpenSSL asks the terminal for an encrypted key's password.
    SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return -1; });
    const std::string& key_file = identity.key_file.empty() ? identity.cert_file : identity.key_file;
    if (SSL_CTX_use_certificate_chain_file(context, identity.cert_file.c_str()) != 1) {
        throw_config_error("read a PEM certificate from " + quoted(identity.cert_file));
    }
    if (SSL_CTX_use_PrivateKey_file(context, key_file.c_str(), SSL_FILETYPE_PEM) != 1 ||
        SSL_CTX_check_private_key(context) != 1) {
        throw_config_error("read the unencrypted PEM key of " + quoted(identity.cert_file) + " from " +
                           quoted(key_file));
    }
}

void load_trust(SSL_CTX* context, const std::string& ca_file) {
    if (ca_file.empty()) {
        if (SSL_CTX_set_default_verify_paths(context) != 1) throw_config_error("read the system's certificates");
    } else if (SSL_CTX_load_verify_file(context, ca_file.c_str()) != 1) {
        throw_config_error("read trusted PEM certificates from " + quoted(ca_file));
    }
    // Whatever is in the file is trusted, be it a root or not.
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
}

}  // namespace

tls_setup::tls_setup(tls_role role, const tls::config& settings) : role_(role) {
    // OpenSSL's own clean-up at exit would free tables that running goroutines still use.
    OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT | OPENSSL_INIT_LOAD_SSL_STRINGS, nullptr);
    forget_openssl_errors();
    for (const std::string& name : settings.alpn) {
        if (name.empty() || name.size() > UCHAR_MAX) {
            throw_config_error("the ALPN name " + quoted(name) + " must have 1 to 255 bytes");
        }
        protocols_.push_back(static_cast<unsigned char>(name.size()));
        protocols_.insert(protocols_.end(), name.begin(), name.end());
    }
    if (settings.cert_file.empty() && (role == tls_role::server || !settings.key_file.empty())) {
        throw_config_error("cert_file is empty");
    }
    add_context(settings, {settings.cert_file, settings.key_file});
    if (role == tls_role::server) {
        for (const tls::key_pair& identity : settings.more_certificates) add_context(settings, identity);
    }
    forget_openssl_errors();
}

void tls_setup::add_context(const tls::config& settings, const tls::key_pair& identity) {
    const bool is_server = role_ == tls_role::server;
    SSL_CTX* context = contexts_.emplace_back(SSL_CTX_new(is_server ? TLS_server_method() : TLS_client_method())).get();
    const int oldest = settings.min_version == tls::version::tls_1_3 ? TLS1_3_VERSION : TLS1_2_VERSION;
    // The system's openssl.cnf may ask for more.
    if (context == nullptr ||
        SSL_CTX_set_min_proto_version(context, std::max<long>(oldest, SSL_CTX_get_min_proto_version(context))) != 1 ||
        SSL_CTX_set_cipher_list(context, ciphers_1_2) != 1 || SSL_CTX_set_ciphersuites(context, ciphers_1_3) != 1) {
        throw_config_error("set up OpenSSL");
    }
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_CIPHER_SERVER_PREFERENCE | SSL_OP_PRIORITIZE_CHACHA);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);  // Tickets resume a session with no memory of it.
    if (is_server || !identity.cert_file.empty()) load_identity(context, identity);
    if (is_server) {
        configure_server(context, settings);
    } else {
        configure_client(context, settings);
    }
}

void tls_setup::configure_client(SSL_CTX* context, const tls::config& settings) const {
    if (!settings.insecure_skip_verify) {
        load_trust(context, settings.ca_file);
        SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
    }
    if (SSL_CTX_set_alpn_protos(context, protocols_.data(), static_cast<unsigned>(protocols_.size())) != 0) {
        throw_config_error("set the ALPN names");
    }
}

void tls_setup::configure_server(SSL_CTX* context, const tls::config& settings) {
    if (settings.verify_client) {
        if (settings.ca_file.empty()) throw_config_error("verify_client needs a ca_file");
        load_trust(context, settings.ca_file);
        SSL_CTX_set_client_CA_list(context, SSL_load_client_CA_file(settings.ca_file.c_str()));
        SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
        // A verified session resumes only under a name. Any will do, as each setup has ticket keys of its own.
        const unsigned char name = 1;
        SSL_CTX_set_session_id_context(context, &name, sizeof name);
    }
    SSL_CTX_set_num_tickets(context, 1);
    if (!protocols_.empty()) SSL_CTX_set_alpn_select_cb(context, choose_protocol, this);
    SSL_CTX_set_tlsext_servername_callback(context, choose_certificate);
    SSL_CTX_set_tlsext_servername_arg(context, this);
}

int tls_setup::choose_certificate(SSL* ssl, int* /*alert*/, void* self) noexcept {
    const auto& contexts = static_cast<const tls_setup*>(self)->contexts_;
    const char* name = SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name);
    if (name == nullptr || contexts.size() == 1) return SSL_TLSEXT_ERR_OK;
    for (const auto& context : contexts) {
        if (X509_check_host(SSL_CTX_get0_certificate(context.get()), name, 0, 0, nullptr) != 1) continue;
        return SSL_set_SSL_CTX(ssl, context.get()) != nullptr ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
    }
    return SSL_TLSEXT_ERR_OK;
}

int tls_setup::choose_protocol(SSL* /*ssl*/, const unsigned char** chosen, unsigned char* chosen_size,
                               const unsigned char* offered, unsigned offered_size, void* self) noexcept {
    const auto& ours = static_cast<const tls_setup*>(self)->protocols_;
    unsigned char* shared = nullptr;
    const int outcome = SSL_select_next_proto(&shared, chosen_size, ours.data(), static_cast<unsigned>(ours.size()),
                                              offered, offered_size);
    *chosen = shared;
    return outcome == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
}

}  // namespace gort::detail
