// Turns the timestamps of a capture into time that does not run backwards, so that a clock which was set back
// cannot fold two seconds into one.
#pragma once

#include <algorithm>
#include <vector>

#include "core/time.h"

namespace keyheat {

// A timestamp that is behind gets an offset. It may come from a clock that was set back for good, or from a
// second clock, as where the two directions were recorded apart. So the earlier offsets are kept for a while,
// and the smallest that fits is used.
class SteadyTime {
 public:
  Nanos of(Nanos recorded) {
    recorded = std::max(recorded, kMicrosecond);  // 0 stands for no time at all.
    if (offsets_.size() > 1) [[unlikely]] {
      if (latest_ - offsets_.front().used_at > kOffsetLife || offsets_.size() > kMaxOffsets)
        offsets_.erase(offsets_.begin());
      while (offsets_.size() > 1 && is_too_large(recorded)) offsets_.pop_back();
    }
    if (!fits(recorded, offsets_.back())) [[unlikely]] {
      offsets_.push_back({std::min(latest_ - recorded, Nanos{UINT32_MAX} * kSecond)});
    }
    const Nanos time = recorded + offsets_.back().amount;
    // Jitter must not move the clock on, or each packet would leave the next further behind.
    const bool may_be_jitter = ++offsets_.back().uses < kUsesToSettle && offsets_.size() > 1 &&
                               offsets_.back().amount - offsets_.end()[-2].amount < kJitter;
    if (!may_be_jitter) latest_ = std::max(latest_, time);
    offsets_.back().used_at = latest_;
    offsets_.back().last = time;
    given_ = std::max(given_, time);
    return std::max(time, given_ - kTolerance);
  }

 private:
  static constexpr Nanos kTolerance = 5 * kMillisecond;  // Packets are recorded a little out of order.
  static constexpr Nanos kOffsetLife = 2 * kSecond;
  static constexpr Nanos kJitter = 100 * kMillisecond;
  static constexpr uint64_t kUsesToSettle = 64;
  static constexpr size_t kMaxOffsets = 16;

  struct Offset {
    Nanos amount = 0;
    Nanos used_at = 0;
    uint64_t uses = 0;
    Nanos last = 0;  // The time that it last gave.
  };

  bool fits(Nanos recorded, const Offset& offset) const {
    return recorded + offset.amount >= latest_ - kTolerance;
  }
  // Whether the largest offset is not this packet's. A new one may have been made for a stray packet, and
  // must not carry one that is less far behind into the future.
  bool is_too_large(Nanos recorded) const {
    const Offset& largest = offsets_.back();
    const Offset& next = offsets_.end()[-2];
    const Nanos ahead = recorded + largest.amount - latest_;
    const Nanos behind = latest_ - recorded - next.amount;
    const Nanos leap = recorded + largest.amount - largest.last;
    return std::abs(leap) > kTolerance &&
           (fits(recorded, next) ||
            (largest.uses < kUsesToSettle && ahead > kTolerance && behind < std::max(ahead, kJitter)));
  }

  Nanos latest_ = 0;
  Nanos given_ = 0;                                       // The same, with what may be jitter.
  std::vector<Offset> offsets_ = std::vector<Offset>(1);  // Smallest first.
};

}  // namespace keyheat
