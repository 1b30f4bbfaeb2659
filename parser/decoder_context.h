// What the connections of one worker share.
#pragma once

#include <absl/container/flat_hash_set.h>

#include "capture/segment.h"
#include "parser/inflight_pool.h"

namespace keyheat {

struct DecoderContext {
  static constexpr size_t kMaxKnownServers = 1 << 14;

  void add_server(const ServerId& server) {
    if (known_servers.size() == kMaxKnownServers) known_servers.clear();
    if (known_servers.insert(server.hash()).second) hints.redis_on(server.endpoint.port);
  }
  // Whether a request to it has been accepted, on any connection.
  bool is_known(const ServerId& server) const { return known_servers.contains(server.hash()); }
  // The same, or its port is one where Redis is expected.
  bool is_likely_redis(const ServerId& server) const {
    return ports.expects_redis(server.endpoint.port) || is_known(server);
  }

  const PortFilter& ports;
  const bool is_sampled;  // The source captures only in sample windows, so holes are normal.
  EventSink& sink;
  SourceHints& hints;
  Health& health;
  InflightPool pool{sink, health};
  absl::flat_hash_set<uint64_t> known_servers;
};

}  // namespace keyheat
