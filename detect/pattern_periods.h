// The patterns' counts over periods that do not overlap, so that history can add them up.
#pragma once

#include <absl/container/flat_hash_map.h>

#include "tables/aggregates.h"

namespace keyheat {

struct PatternPeriod {
  struct Row {
    std::string server;
    Patterns::Summary summary;
  };
  static constexpr size_t kMaxRows = 1000;

  Nanos from = 0;
  Nanos to = 0;
  std::vector<Row> rows;
  bool is_complete = true;  // A pattern that is absent had no access.
};

// A period is as many buckets as a Windowed holds. What `keyheat scan` reads is left out, or one scan would
// make every pattern look used.
class PatternPeriods {
 public:
  explicit PatternPeriods(const Aggregates& aggregates) : aggregates_(aggregates) {}

  void on_batch(const Batch& batch, const Merged& merged);
  // Call just before `bucket` closes.
  void on_bucket_end(TimeBucket bucket, Nanos now);

  // The latest that has ended, once.
  std::optional<PatternPeriod> take_ended() { return std::exchange(ended_, std::nullopt); }
  PatternPeriod open(Nanos now) const;

 private:
  struct Scanned {
    std::string key;  // One of the pattern's, since patterns merge as time goes.
    KeyCounts counts;
  };

  const Aggregates& aggregates_;
  TimeBucket first_bucket_ = 0;
  Nanos from_ = 0;
  bool has_missed_traffic_ = false;
  absl::flat_hash_map<std::pair<uint16_t, Patterns::Memo>, Scanned> scanned_;  // By server and pattern.
  std::optional<PatternPeriod> ended_;
};

}  // namespace keyheat
