// The text and kinds of addresses.
#include "core/address.h"

#include <arpa/inet.h>
#include <fmt/format.h>

namespace keyheat {

bool Address::is_v4() const { return *this == v4(&bytes[12]); }

bool Address::is_loopback() const { return is_v4() ? bytes[12] == 127 : *this == v6(&in6addr_loopback); }

std::string Address::text() const {
  std::array<char, INET6_ADDRSTRLEN> text{};
  return is_v4() ? inet_ntop(AF_INET, &bytes[12], text.data(), text.size())
                 : inet_ntop(AF_INET6, bytes.data(), text.data(), text.size());
}

std::string Endpoint::text() const {
  return address.is_v4() ? fmt::format("{}:{}", address.text(), port)
                         : fmt::format("[{}]:{}", address.text(), port);
}

}  // namespace keyheat
