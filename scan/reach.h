// Which servers are behind an address: a cluster's shards, a Sentinel's primaries, or one server.
#pragma once

#include <vector>

#include "redis/link.h"
#include "scan/caveats.h"
#include "scan/options.h"

namespace keyheat {

// Servers that hold the same keys.
struct Shard {
  std::vector<RedisTarget> members;  // The primary, or the server that the user named, comes first.
  bool is_in_cluster = false;
};

// Never empty. Throws a Failure if the address leads to nothing that can be scanned.
std::vector<Shard> shards_of(const ScanOptions& options, Caveats& caveats);

// The member to scan under --replicas: a replica that answers and is in sync, or else the first.
const RedisTarget& replica_of(const Shard& shard, Caveats& caveats);

}  // namespace keyheat
