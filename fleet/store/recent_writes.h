// When keys were last written. Other members may cache a key before this one learns that it is hot, so a
// write in between must be invalidated afterwards. It is thread safe.
#pragma once

#include <atomic>
#include <vector>

#include "core/time.h"

namespace keyheat {

class RecentWrites {
 public:
  void add(uint64_t hash, Nanos time) {
    std::atomic<Nanos>& latest = times_[hash % kSlots];
    for (Nanos known = latest; known < time && !latest.compare_exchange_weak(known, time);) continue;
  }
  // Keys share slots, so a collision can cause an extra invalidation but never a missed one.
  bool has_since(uint64_t hash, Nanos since) const {
    const Nanos latest = times_[hash % kSlots];
    return latest != 0 && latest >= since - kClockError;
  }

 private:
  static constexpr size_t kSlots = 1 << 15;
  static constexpr Nanos kClockError = 2 * kMillisecond;

  std::vector<std::atomic<Nanos>> times_ = std::vector<std::atomic<Nanos>>(kSlots);
};

}  // namespace keyheat
