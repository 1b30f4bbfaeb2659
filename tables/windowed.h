// A sum over the report's span, which moves in time buckets of 5 s.
#pragma once

#include <algorithm>
#include <array>

#include "core/time.h"

namespace keyheat {

// Buckets are numbered as time goes. A capture file is one bucket, however long.
using TimeBucket = uint32_t;
inline constexpr Nanos kBucketLength = 5 * kSecond;
inline constexpr TimeBucket kClosedBuckets = 12;

template <typename T>
class Windowed {
 public:
  T& at(TimeBucket bucket) {
    if (bucket != latest_) [[unlikely]] {
      for (TimeBucket gone = bucket; gone > latest_ && bucket - gone < kSlots; --gone)
        slots_[gone % kSlots] = {};
      latest_ = bucket;
    }
    return slots_[bucket % kSlots];
  }

  T sum(TimeBucket now) const {
    T total{};
    for (TimeBucket bucket = now - std::min(now, kClosedBuckets); bucket <= latest_; ++bucket)
      total += slots_[bucket % kSlots];
    return total;
  }

  bool is_over(TimeBucket now) const { return now - latest_ > kClosedBuckets; }

  void absorb(Windowed other, TimeBucket now) {
    at(now);
    other.at(now);
    for (size_t slot = 0; slot < kSlots; ++slot) slots_[slot] += other.slots_[slot];
  }

 private:
  static constexpr TimeBucket kSlots = kClosedBuckets + 1;

  TimeBucket latest_ = 0;
  std::array<T, kSlots> slots_{};
};

}  // namespace keyheat
