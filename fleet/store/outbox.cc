// Chooses the counts that go first.
#include "fleet/store/outbox.h"

#include <algorithm>

namespace keyheat {
namespace {

using Tallies = Outbox::Counts::value_type;

Tallies take_largest(Tallies& tallies, size_t most) {
  if (tallies.size() <= most) return std::exchange(tallies, {});
  const auto rank = [](const Outbox::Tally& tally) { return std::pair(tally.amount, -tally.since); };
  std::vector<Tallies::iterator> places;
  places.reserve(tallies.size());
  for (auto place = tallies.begin(); place != tallies.end(); ++place) places.push_back(place);
  std::nth_element(places.begin(), places.begin() + static_cast<ptrdiff_t>(most), places.end(),
                   [&](const auto& a, const auto& b) { return rank(a->second) > rank(b->second); });
  places.resize(most);
  Tallies largest;
  largest.reserve(most);
  for (const Tallies::iterator& place : places) largest.insert(tallies.extract(place));
  return largest;
}

}  // namespace

Outbox::Counts Outbox::take_counts(const Quota& quota) {
  Counts taken;
  const std::scoped_lock lock(mutex_);
  for (size_t measure = 0; measure < taken.size(); ++measure)
    taken[measure] = take_largest(counts_[measure], quota[measure]);
  return taken;
}

}  // namespace keyheat
