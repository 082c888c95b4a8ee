// certificates.hpp: a certificate authority that lasts for a test, run by the openssl command.
#pragma once

#include <stdexcept>
#include <string>
#include <vector>

#include <gort/tls.hpp>

#include "support/program.hpp"
#include "support/temporary_directory.hpp"

namespace gort::test {

class authority {
public:
    authority() { make("root", {}); }

    std::string file(const std::string& name) const { return folder_.path() / name; }
    std::string ca_file() const { return file("root.pem"); }
    tls::config trusting() const { return {.ca_file = ca_file()}; }

    /// Writes NAME.pem, whose subject is CN=NAME, and NAME.key.
    tls::config issue(const std::string& name, const std::string& hosts = "DNS:localhost,IP:127.0.0.1") const {
        make(name, {"-addext", "subjectAltName=" + hosts, "-addext", "basicConstraints=CA:FALSE", "-CA", ca_file(),
                    "-CAkey", file("root.key")});
        return {.cert_file = file(name + ".pem"), .key_file = file(name + ".key")};
    }

    tls::config issue_expired(const std::string& name) const {
        tls::config issued = issue(name);
        openssl({"req", "-new", "-key", issued.key_file, "-subj", "/CN=" + name, "-addext",
                 "subjectAltName=IP:127.0.0.1", "-out", file("request")});
        openssl({"x509", "-req", "-in", file("request"), "-copy_extensions", "copy", "-out", file("expired.pem"),
                 "-days", "-1", "-CA", ca_file(), "-CAkey", file("root.key")});
        issued.cert_file = file("expired.pem");
        return issued;
    }

    static void openssl(std::vector<std::string> arguments) {
        const run_result result = run_command("openssl", {.arguments = std::move(arguments)});
        if (result.exit_code != 0) throw std::runtime_error("openssl failed: " + result.err);
    }

private:
    void make(const std::string& name, std::vector<std::string> arguments) const {
        arguments.insert(arguments.begin(),
                         {"req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-subj",
                          "/CN=" + name, "-keyout", file(name + ".key"), "-out", file(name + ".pem")});
        openssl(std::move(arguments));
    }

    temporary_directory folder_;
};

}  // namespace gort::test
