// When keys were last written. Other members may cache a key before this one learns that it is hot, so a
// write in between must be invalidated afterwards. It is not thread safe.
#pragma once

#include <algorithm>
#include <vector>

#include "core/time.h"

namespace keyheat {

class RecentWrites {
 public:
  void add(uint64_t hash, Nanos time) {
    Nanos& latest = times_[hash % kSlots];
    latest = std::max(latest, time);
  }
  // Keys share slots, so a collision can cause an extra invalidation but never a missed one.
  bool has_since(uint64_t hash, Nanos since) const {
    const Nanos latest = times_[hash % kSlots];
    return latest != 0 && latest >= since - kClockError;
  }

 private:
  static constexpr size_t kSlots = 1 << 15;
  static constexpr Nanos kClockError = 2 * kMillisecond;

  std::vector<Nanos> times_ = std::vector<Nanos>(kSlots);
};

}  // namespace keyheat
