// HAProxy's PROXY protocol, versions 1 and 2: a header before the first request that names the real client.
#pragma once

#include <optional>
#include <string_view>

#include "core/address.h"

namespace keyheat {

struct ProxyHeader {
  size_t bytes = 0;               // More than were given if the header is cut.
  std::optional<Address> client;  // None for a health check, or for a client that has no IP address.
};

// Takes the first bytes of a connection. None if they do not start with a header.
std::optional<ProxyHeader> read_proxy_header(std::string_view bytes);

}  // namespace keyheat
