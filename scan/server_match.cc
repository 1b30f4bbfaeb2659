// An agent labels a server by each address that clients reach it at, and a loopback address means the agent's
// own host.
#include "scan/server_match.h"

#include <ifaddrs.h>

#include "core/handle.h"

namespace keyheat {
namespace {

struct Place {
  explicit Place(std::string_view label) {
    label = label.substr(0, label.find('#'));
    const size_t colon = std::min(label.rfind(':'), label.size());
    host = label.substr(0, colon);
    port = label.substr(colon);
    if (host.starts_with('[')) host = host.substr(1, host.size() - 2);
    address = Address::parse(host);
  }

  bool is_loopback() const { return host == "localhost" || (address && address->is_loopback()); }
  bool is_v4_loopback() const { return address && address->is_loopback() && address->is_v4(); }

  std::string host;
  std::string port;
  std::optional<Address> address;
};

std::set<Address> own_addresses() {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) return {};
  const Handle<ifaddrs, freeifaddrs> owned(first);
  std::set<Address> addresses;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    const sockaddr* address = entry->ifa_addr;
    if (address != nullptr && (address->sa_family == AF_INET || address->sa_family == AF_INET6))
      addresses.insert(Endpoint::of(address).address);
  }
  return addresses;
}

bool is_on_this_host(const Place& place) {
  static const std::set<Address> kOwn = own_addresses();
  return place.is_loopback() || (place.address && kOwn.contains(*place.address));
}

}  // namespace

std::set<std::string> labels_of(const Aliases& aliases, const AgentHistory& history) {
  const std::vector<Place> places(aliases.begin(), aliases.end());
  const Place agent(history.host + ":");
  // Behind a forwarded port, the server's own view of its address, which comes last, is what counts.
  const bool are_both_here = is_on_this_host(agent) && is_on_this_host(places.back());
  const bool share_a_host = are_both_here || std::ranges::count(places, agent.host, &Place::host) > 0;
  const auto is_the_server = [&](const Place& seen) {
    return std::ranges::any_of(places, [&](const Place& known) {
      if (known.port != seen.port) return false;
      // A server listens on both families, but 127.0.0.2 can be another's.
      if (seen.is_loopback())
        return share_a_host && (known.host == seen.host || !known.is_v4_loopback() || !seen.is_v4_loopback());
      return known.host == seen.host || (are_both_here && is_on_this_host(seen));
    });
  };
  std::set<std::string> all;
  for (const AgentHistory::Row& row : history.rows) all.insert(row.server);
  std::set<std::string> labels;
  for (const std::string& label : all) {
    // Servers in several pods can have one address, and then nothing tells which was scanned.
    const std::string numbered = label.substr(0, label.find('#')) + "#";
    const auto namesake = all.lower_bound(numbered);
    if (is_the_server(Place(label)) && (namesake == all.end() || !namesake->starts_with(numbered)))
      labels.insert(label);
  }
  return labels;
}

bool has_same_port(const Aliases& aliases, const std::string& label) {
  return std::ranges::any_of(
      aliases, [&](const std::string& alias) { return Place(alias).port == Place(label).port; });
}

}  // namespace keyheat
