// Exact sliding counts for the keys under the user's rules, whose thresholds are far below any table's error.
#pragma once

#include <absl/container/flat_hash_map.h>

#include "core/health.h"
#include "detect/rules.h"
#include "detect/sliding_sum.h"

namespace keyheat {

class RuleCounters {
 public:
  static constexpr size_t kMaxCounters = 110'000;
  static constexpr size_t kMaxCells = 1 << 20;

  struct Counter {
    SlidingSum sum;
    Nanos step_length = 0;
    double threshold = 1;
  };

  // Call before adding up to `keys` more. Past a limit, the counters that are furthest from a finding go.
  void make_room(size_t keys, Nanos now, Health& health);
  // Valid until the next call of any method.
  Counter& counter(uint64_t key_hash, const Rule& rule);
  Counter* find(uint64_t key_hash);
  void forget_old(Nanos now);

 private:
  absl::flat_hash_map<uint64_t, Counter, Prehashed> counters_;
  size_t cells_ = 0;
};

}  // namespace keyheat
