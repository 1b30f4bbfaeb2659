// How a fleet's state is split into shards (the protocol's `part`), and which shard has a key.
#pragma once

#include <string>
#include <string_view>

namespace keyheat {

// A single server has one shard, and a cluster has sixteen. The first, the home shard, also publishes the
// invalidations and tracks which agents are alive.
inline constexpr size_t kClusterShards = 16;
inline constexpr size_t kHomeShard = 0;
const std::string& shard_tag(size_t shard, size_t shards);
size_t shard_of(std::string_view escaped_key, size_t shards);

}  // namespace keyheat
