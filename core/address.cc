// The text and kinds of addresses.
#include "core/address.h"

#include <arpa/inet.h>
#include <fmt/format.h>

namespace keyheat {

std::optional<Address> Address::parse(std::string_view text) {
  const std::string v6_text = (text.find(':') == std::string_view::npos ? "::ffff:" : "") + std::string(text);
  Address address;
  return inet_pton(AF_INET6, v6_text.c_str(), address.bytes.data()) == 1 ? std::optional(address)
                                                                         : std::nullopt;
}

bool Address::is_v4() const { return *this == v4(&bytes[12]); }

bool Address::is_loopback() const { return is_v4() ? bytes[12] == 127 : *this == v6(&in6addr_loopback); }

std::string Address::text() const {
  std::array<char, INET6_ADDRSTRLEN> text{};
  return is_v4() ? inet_ntop(AF_INET, &bytes[12], text.data(), text.size())
                 : inet_ntop(AF_INET6, bytes.data(), text.data(), text.size());
}

Endpoint Endpoint::of(const void* socket_address) {
  const auto v4 = load<sockaddr_in>(socket_address);
  if (v4.sin_family == AF_INET) return {Address::v4(&v4.sin_addr), ntohs(v4.sin_port)};
  const auto v6 = load<sockaddr_in6>(socket_address);
  return {Address::v6(&v6.sin6_addr), ntohs(v6.sin6_port)};
}

std::string Endpoint::text() const {
  return address.is_v4() ? fmt::format("{}:{}", address.text(), port)
                         : fmt::format("[{}]:{}", address.text(), port);
}

}  // namespace keyheat
