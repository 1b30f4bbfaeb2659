// Version 1 is a line of text, and version 2 a binary block that gives its own length.
#include "parser/proxy_header.h"

namespace keyheat {
namespace {

using namespace std::string_view_literals;

// As in "PROXY TCP4 198.51.100.7 10.0.0.5 40000 6379\r\n".
ProxyHeader read_text(std::string_view bytes) {
  constexpr size_t kSourceAt = "PROXY TCP4 "sv.size();
  const std::string_view line = bytes.substr(0, bytes.find("\r\n"));
  if (!line.starts_with("PROXY TCP") || line.size() <= kSourceAt) return {line.size() + 2};
  return {line.size() + 2, Address::parse(line.substr(kSourceAt, line.find(' ', kSourceAt) - kSourceAt))};
}

// After the signature come a command, an address family, the length of the rest, and the source address.
ProxyHeader read_binary(std::string_view bytes) {
  constexpr size_t kFixedBytes = 16;
  constexpr uint8_t kProxyCommand = 0x21;
  constexpr uint8_t kTcp4 = 0x11;
  constexpr uint8_t kTcp6 = 0x21;
  if (bytes.size() < kFixedBytes) return {kFixedBytes};
  const auto byte = [&](size_t at) { return static_cast<uint8_t>(bytes[at]); };
  const size_t length = size_t{byte(14)} << 8 | byte(15);
  const std::string_view addresses = bytes.substr(kFixedBytes, length);
  ProxyHeader header{kFixedBytes + length};
  if (byte(12) != kProxyCommand) return header;
  if (byte(13) == kTcp4 && addresses.size() >= 4) header.client = Address::v4(addresses.data());
  if (byte(13) == kTcp6 && addresses.size() >= 16) header.client = Address::v6(addresses.data());
  return header;
}

}  // namespace

std::optional<ProxyHeader> read_proxy_header(std::string_view bytes) {
  if (bytes.starts_with("PROXY TCP") || bytes.starts_with("PROXY UNKNOWN")) return read_text(bytes);
  if (bytes.starts_with("\r\n\r\n\0\r\nQUIT\n"sv)) return read_binary(bytes);
  return std::nullopt;
}

}  // namespace keyheat
