// The web configuration file of Prometheus's exporters: TLS, basic authentication and headers.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace keyheat {

struct WebConfig {
  struct Tls {
    // As PEM text.
    std::string certificate;
    std::string key;
    std::string client_authority;

    bool asks_client = false;
    bool requires_client = false;
    bool verifies_client = false;
    std::vector<std::string> client_names;  // If there are any, a client must have one of them.
    int min_version = 2;                    // The N of TLS 1.N.
    int max_version = 3;

    bool operator==(const Tls&) const = default;
  };

  bool has_tls() const { return !tls.certificate.empty(); }
  bool operator==(const WebConfig&) const = default;

  Tls tls;
  std::map<std::string, std::string> users;  // To bcrypt hashes.
  std::map<std::string, std::string> headers;
};

// Reads the files that it names too. Throws a Failure, which never quotes a key or a password.
WebConfig read_web_config(const std::string& path);

}  // namespace keyheat
