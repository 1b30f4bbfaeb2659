// How a small table that the wire can grow stays within its bound.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace keyheat {

// The entry for `id`. If that is new and the map has `room` entries, the lighter half is forgotten first.
// `weight_of` takes an entry's value.
template <typename Map, typename WeightOf>
auto& bounded_entry(Map& map, uint64_t id, size_t room, WeightOf weight_of) {
  if (map.size() >= room && !map.contains(id)) {
    std::vector<std::pair<uint64_t, uint64_t>> by_weight;
    for (const auto& [each, value] : map) by_weight.emplace_back(weight_of(value), each);
    const auto kept = by_weight.end() - static_cast<ptrdiff_t>(room / 2);
    std::ranges::nth_element(by_weight, kept);
    std::for_each(by_weight.begin(), kept, [&](const auto& light) { map.erase(light.second); });
  }
  return map[id];
}

}  // namespace keyheat
