// Which servers and databases are behind an address.
#pragma once

#include <vector>

#include "redis/link.h"

namespace keyheat {

// The target itself, or one node for each shard of its cluster.
std::vector<RedisTarget> nodes_of(const RedisTarget& target, bool prefers_replicas);

struct DatabaseSize {
  int index = 0;
  uint64_t keys = 0;
};

// Those that hold keys, or the one that the target names.
std::vector<DatabaseSize> databases_of(RedisLink& link, const RedisTarget& target);

}  // namespace keyheat
