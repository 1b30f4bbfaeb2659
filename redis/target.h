// A server's address, credentials and TLS settings.
#pragma once

#include <openssl/ssl.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "core/address.h"
#include "core/time.h"

namespace keyheat {

struct RedisTarget {
  // Where the user gives each setting, for error messages.
  struct Settings {
    std::string_view password = "REDISCLI_AUTH or give --password-file";
    std::string_view authority = "--cacert";
    std::string_view certificate = "--cert and --key";
  };

  // Throws a UsageError, which never quotes the URL, since that may hold a password.
  static RedisTarget from_url(const std::string& url);
  std::string label() const;
  // Another server of the same deployment, at the address that this one gives for it.
  RedisTarget peer_at(std::string_view peer_host, uint16_t peer_port) const;
  // Reads the TLS files as they are now, or else gives `loaded_tls`. Throws a Failure if there is neither.
  std::shared_ptr<SSL_CTX> load_tls() const;

  std::string host;
  // A cluster names its nodes by address, so a node's certificate may have one of these in place of `host`.
  std::string url_host;
  std::string announced_host;
  uint16_t port = 6379;
  bool tls = false;
  std::string user;
  std::string password;
  bool may_lack_password = false;  // A server that has no password is then used without one.
  std::optional<int> database;
  std::string ca_file;
  std::string certificate_file;
  std::string key_file;
  std::shared_ptr<SSL_CTX> loaded_tls;  // For a process that drops the privileges to read the files.
  Settings settings;
  Nanos connect_timeout = 10 * kSecond;
  Nanos reply_timeout = 30 * kSecond;
  std::string_view client_name;                     // If set, giving it is the first command.
  std::function<void(const ServerId&)> on_connect;  // If set, it is told each server that is reached.
  std::function<bool()> is_cancelled;  // If set, a link fails once this is true and a signal ends its wait.
};

}  // namespace keyheat
