// A part of a cluster is a sixteenth of its slots.
#include "fleet/store/parts.h"

#include <array>

#include "core/key_name.h"

namespace keyheat {
namespace {

constexpr size_t kSlotsInAPart = 16384 / kClusterParts;

size_t cluster_part(std::string_view text) {
  return cluster_slot(known_part(text)).value_or(0) / kSlotsInAPart;
}

}  // namespace

const std::string& part_tag(size_t part, size_t parts) {
  static const std::string kWhole = "all";
  // The least number whose slot lies in each sixteenth of the slots, so that shards get even shares.
  static const auto kTags = [] {
    std::array<std::string, kClusterParts> tags;
    for (int number = 999; number >= 0; --number)
      tags[cluster_part(std::to_string(number))] = std::to_string(number);
    return tags;
  }();
  return parts == 1 ? kWhole : kTags[part];
}

size_t part_of(std::string_view escaped_key, size_t parts) {
  return parts == 1 ? 0 : cluster_part(escaped_key);
}

}  // namespace keyheat
