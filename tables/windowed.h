// A sum over the report's span, which moves in slices.
#pragma once

#include <algorithm>
#include <array>

#include "core/time.h"

namespace keyheat {

// Slices are numbered as time goes. A capture file is one slice, however long.
using Slice = uint32_t;
inline constexpr Nanos kSliceLength = 5 * kSecond;
inline constexpr Slice kClosedSlices = 12;

template <typename T>
class Windowed {
 public:
  T& at(Slice slice) {
    if (slice != latest_) [[unlikely]] {
      for (Slice gone = slice; gone > latest_ && slice - gone < kSlots; --gone) slots_[gone % kSlots] = {};
      latest_ = slice;
    }
    return slots_[slice % kSlots];
  }

  T sum(Slice now) const {
    T total{};
    for (Slice slice = now - std::min(now, kClosedSlices); slice <= latest_; ++slice)
      total += slots_[slice % kSlots];
    return total;
  }

  bool is_over(Slice now) const { return now - latest_ > kClosedSlices; }

  void absorb(Windowed other, Slice now) {
    at(now);
    other.at(now);
    for (size_t slot = 0; slot < kSlots; ++slot) slots_[slot] += other.slots_[slot];
  }

 private:
  static constexpr Slice kSlots = kClosedSlices + 1;

  Slice latest_ = 0;
  std::array<T, kSlots> slots_{};
};

}  // namespace keyheat
