// Which nodes of a cluster serve which slots.
#pragma once

#include <vector>

#include "redis/link.h"

namespace keyheat {

struct SlotRange {
  int64_t first = 0;
  int64_t last = 0;
  RedisTarget primary;
  std::optional<RedisTarget> replica;  // The first of `replicas`.
  std::vector<RedisTarget> replicas;
};

// None if `target`, which `link` leads to, is not part of a cluster.
std::optional<std::vector<SlotRange>> slots_of(RedisLink& link, const RedisTarget& target);

}  // namespace keyheat
