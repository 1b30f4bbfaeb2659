// How a store is split into parts, and which of them has a key.
#pragma once

#include <string>
#include <string_view>

namespace keyheat {

// A single server has one part, and a cluster has sixteen. The first also carries invalidations, and knows
// the agents.
inline constexpr size_t kClusterParts = 16;
inline constexpr size_t kHomePart = 0;
const std::string& part_tag(size_t part, size_t parts);
size_t part_of(std::string_view escaped_key, size_t parts);

}  // namespace keyheat
