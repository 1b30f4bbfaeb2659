// Addresses, and the identity of a server.
#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <optional>
#include <string>

#include "core/hash.h"

namespace keyheat {

// An IPv6 address; IPv4 is held in its mapped form.
struct Address {
  std::array<uint8_t, 16> bytes{};

  static Address v4(const void* four) {
    Address address;
    address.set_v4(four);
    return address;
  }
  void set_v4(const void* four) {
    bytes = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
    std::memcpy(&bytes[12], four, 4);
  }
  static Address v6(const void* sixteen) { return {load<std::array<uint8_t, 16>>(sixteen)}; }

  static std::optional<Address> parse(std::string_view text);

  bool is_v4() const;
  bool is_loopback() const;
  std::string text() const;
  uint64_t hash() const { return hash_words(load<uint64_t>(bytes.data()), load<uint64_t>(&bytes[8])); }
  auto operator<=>(const Address&) const = default;
};

struct Endpoint {
  Address address;
  uint16_t port = 0;

  // Takes a sockaddr_in or a sockaddr_in6.
  static Endpoint of(const void* socket_address);

  std::string text() const;
  uint64_t hash() const { return hash_words(address.hash(), port); }
  bool operator==(const Endpoint&) const = default;
};

struct ServerId {
  Endpoint endpoint;
  uint32_t netns = 0;  // Tells apart servers with one address; 0 where the address is enough.
  uint64_t cgroup =
      0;  // Of a local server, if known. It changes with a restart, so it is no part of the identity.

  uint64_t hash() const { return hash_words(endpoint.hash(), netns); }
};

enum class Side : uint8_t { kServer, kClient };

constexpr const char* side_name(Side side) { return side == Side::kServer ? "server" : "client"; }

// The server ports that the user named or ruled out.
struct PortFilter {
  std::bitset<65536> only;
  std::bitset<65536> excluded;
  bool restricted = false;  // Whether `only` applies.

  bool allows(uint16_t port) const { return !excluded[port] && (!restricted || only[port]); }
  // Where even unreadable traffic is worth a report.
  bool expects_redis(uint16_t port) const {
    return allows(port) && (restricted || port == 6379 || port == 6380);
  }
};

}  // namespace keyheat
