// When keys were last written. Others may cache a key before a member hears that it is hot, so a write in
// between must be announced afterwards. It is not thread safe.
#pragma once

#include <algorithm>
#include <vector>

#include "core/time.h"

namespace keyheat {

class RecentWrites {
 public:
  void add(uint64_t hash, Nanos time) {
    Nanos& latest = times_[hash % kPlaces];
    latest = std::max(latest, time);
  }
  // Keys share places, which can only add an invalidation.
  bool has_since(uint64_t hash, Nanos since) const {
    const Nanos latest = times_[hash % kPlaces];
    return latest != 0 && latest >= since - kClockError;
  }

 private:
  static constexpr size_t kPlaces = 1 << 15;
  static constexpr Nanos kClockError = 2 * kMillisecond;

  std::vector<Nanos> times_ = std::vector<Nanos>(kPlaces);
};

}  // namespace keyheat
