// Picks the keys that are worth a Tracker, and feeds and judges them.
#pragma once

#include "core/hash_filter.h"
#include "core/selection.h"
#include "detect/tracker.h"
#include "tables/aggregates.h"

namespace keyheat {

class HotKeys {
 public:
  static constexpr size_t kMaxTrackers = 8192;

  HotKeys(const ServerWatches& watches, double sample) : watches_(watches), sample_(sample) {}

  void observe(const Batch& batch, const Merged& merged, Health& health);
  void judge(const Judging& judging);
  void apply_rules(const Judging& judging);

  // Appends the worst, and returns how many more there are.
  size_t list(std::vector<Finding>& findings) const;

 private:
  // The least load in one tick that earns a tracker.
  struct Floors {
    uint32_t accesses;
    uint32_t misses;
    uint64_t bytes;
  };

  using Trackers = absl::flat_hash_map<uint64_t, std::unique_ptr<Tracker>, Prehashed>;

  void forget(Trackers::iterator entry);
  Floors floors_of(const ServerWatch& watch, uint32_t weight) const;

  bool count_rules(const Batch& batch, const Merged& merged, Health& health);
  Tracker* admit(const Batch& batch, size_t row, const Merged& merged, Health& health);

  const ServerWatches& watches_;
  double sample_;
  Trackers trackers_;
  HashFilter tracked_;
  std::vector<size_t> trackers_of_ = std::vector<size_t>(Aggregates::kMaxServers);
  RuleCounters counters_;
  // By the rows of the batch at hand.
  std::vector<Floors> floors_;
  std::vector<const Rule*> rules_;
  std::vector<bool> near_rule_;
  std::vector<Tracker*> watched_;
  Selection selection_;
};

}  // namespace keyheat
