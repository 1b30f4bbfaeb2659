// The socket that HTTP is served on, and the names that it answers to.
#pragma once

#include <string>

#include "core/handle.h"
#include "exporter/web_guard.h"

namespace keyheat {

struct Listener {
  // Any web site can point a name of its own at loopback, and a browser would then let it read the answers.
  // `host` is the Host header of a request on `connection`.
  bool answers_to(std::string_view host, int connection) const;
  std::string url() const { return (guard->has_tls() ? "https://" : "http://") + address; }

  Descriptor socket;
  std::string address;  // With the port that the kernel chose, if it was 0.
  std::unique_ptr<WebGuard> guard;
};

// Takes HOST:PORT, and the path of a web configuration file if there is one.
Listener listen_on(const std::string& address, const std::string& web_config = "");

}  // namespace keyheat
