// Chooses the findings of one kind that are listed.
#pragma once

#include <algorithm>
#include <vector>

#include "detect/finding.h"

namespace keyheat {

// How many of each server's findings come before the rest of any other's.
inline constexpr size_t kListedPerServer = 20;

template <typename Item>
struct Ranked {
  Item item;
  uint16_t server = 0;
  uint16_t place = kListedPerServer;  // Among its server's.
};

// Keeps the worst, but never lets one server's flood push out all of another's. Returns how many it cut.
template <typename Item, typename IsWorse>
size_t keep_worst(std::vector<Ranked<Item>>& all, IsWorse is_worse_item,
                  size_t limit = Finding::kMaxOfAKind) {
  if (all.size() <= limit) return 0;
  const auto comes_first = [&](const Ranked<Item>& a, const Ranked<Item>& b) {
    return a.place != b.place ? a.place < b.place : is_worse_item(a.item, b.item);
  };
  std::ranges::sort(all, {}, &Ranked<Item>::server);
  for (auto first = all.begin(); first != all.end();) {
    const auto last = std::ranges::upper_bound(first, all.end(), first->server, {}, &Ranked<Item>::server);
    const auto shown = std::min<ptrdiff_t>(last - first, kListedPerServer);
    std::partial_sort(first, first + shown, last, comes_first);
    for (ptrdiff_t place = 0; place < shown; ++place) first[place].place = static_cast<uint16_t>(place);
    first = last;
  }
  std::ranges::nth_element(all, all.begin() + static_cast<ptrdiff_t>(limit), comes_first);
  const size_t cut = all.size() - limit;
  all.resize(limit);
  return cut;
}

}  // namespace keyheat
