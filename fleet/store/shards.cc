// Each shard covers a sixteenth of a cluster's slots.
#include "fleet/store/shards.h"

#include <array>

#include "core/key_name.h"

namespace keyheat {
namespace {

constexpr size_t kSlotsPerShard = 16384 / kClusterShards;

size_t cluster_shard(std::string_view text) {
  return cluster_slot(known_part(text)).value_or(0) / kSlotsPerShard;
}

}  // namespace

const std::string& shard_tag(size_t shard, size_t shards) {
  static const std::string kSingleTag = "all";
  // A shard's hash tag is the lowest number whose slot is in its range, which spreads the shards evenly.
  static const auto kTags = [] {
    std::array<std::string, kClusterShards> tags;
    for (int number = 999; number >= 0; --number)
      tags[cluster_shard(std::to_string(number))] = std::to_string(number);
    return tags;
  }();
  return shards == 1 ? kSingleTag : kTags[shard];
}

size_t shard_of(std::string_view escaped_key, size_t shards) {
  return shards == 1 ? 0 : cluster_shard(escaped_key);
}

}  // namespace keyheat
