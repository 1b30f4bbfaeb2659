// Binding the address, and checking Host headers.
#include "exporter/listener.h"

#include <absl/strings/ascii.h>
#include <arpa/inet.h>
#include <netdb.h>
#include <sys/utsname.h>

#include "core/address.h"
#include "core/ascii.h"
#include "core/failure.h"
#include "core/key_name.h"
#include "http/url.h"

namespace keyheat {
namespace {

// HOST or HOST:PORT, as a host in lower case; empty if it is neither.
std::string host_of(std::string_view address) {
  const std::optional<Url> url = Url::parse("http://" + std::string(address));
  return url ? absl::AsciiStrToLower(url->get(CURLUPART_HOST)) : "";
}

Address own_address(int socket) {
  sockaddr_in6 own{};
  socklen_t size = sizeof own;
  getsockname(socket, reinterpret_cast<sockaddr*>(&own), &size);
  return Endpoint::of(&own).address;
}

}  // namespace

bool Listener::answers_to(std::string_view host, int connection) const {
  // A port-forward reaches any listener at one of these two. A host's own name may be 127.0.1.1.
  const bool is_private = own_address(socket.get()).is_loopback();
  const std::string reached = own_address(connection).text();
  if (host.empty() || (!is_private && reached != "127.0.0.1" && reached != "::1")) return true;
  const std::string name = host_of(host);
  // A mesh's sidecar passes on the pod's address.
  if (const std::optional<Address> literal =
          Address::parse(name.starts_with('[') ? name.substr(1, name.size() - 2) : name))
    return !is_private || literal->is_loopback();
  utsname system{};
  uname(&system);
  return !name.empty() && (name == host_of(address) || name == host_of(system.nodename) ||
                           name == "localhost" || name == "localhost." || name.ends_with(".localhost"));
}

Listener listen_on(const std::string& address, const std::string& web_config) {
  auto guard = std::make_unique<WebGuard>(web_config);
  const size_t colon = address.rfind(':');
  if (colon == std::string::npos || !parse_number<uint16_t>(address.substr(colon + 1))) {
    throw UsageError("--listen={} is not HOST:PORT; write it like 127.0.0.1:9479 or [::]:9479",
                     escape(address));
  }
  std::string host = colon == 0 ? "0.0.0.0" : address.substr(0, colon);
  const std::string shown = escape(host);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int code = getaddrinfo(host.c_str(), address.c_str() + colon + 1, &hints, &found); code != 0) {
    throw Failure("cannot listen on {}: {}; give --listen an address of this host", escape(address),
                  gai_strerror(code));
  }
  const Handle<addrinfo, freeaddrinfo> owned(found);
  Descriptor socket(::socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int on = 1;
  if (!socket || setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
      bind(socket.get(), found->ai_addr, found->ai_addrlen) != 0 || listen(socket.get(), SOMAXCONN) != 0 ||
      getsockname(socket.get(), found->ai_addr, &found->ai_addrlen) != 0) {
    throw Failure("cannot listen on {}: {}; {}choose another address with --listen", escape(address),
                  error_text(errno), errno == EADDRINUSE ? "stop what has the port, or " : "");
  }
  return {std::move(socket), fmt::format("{}:{}", shown, Endpoint::of(found->ai_addr).port),
          std::move(guard)};
}

}  // namespace keyheat
