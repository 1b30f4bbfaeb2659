// Judges measured keys by the `big` rules, and keeps the largest that break one.
#pragma once

#include "detect/rules.h"
#include "scan/scanned_key.h"
#include "tables/pattern_learner.h"

namespace keyheat {

struct BigKey {
  ScannedKey key;
  std::vector<Finding> findings;  // Worst first, and never empty.
  // Its elements are under the threshold, so its finding is about its memory.
  bool is_mostly_overhead = false;
};

class BigKeyList {
 public:
  void add(const ScannedKey& key, const RuleSet& rules);
  // Called at the end of each server, when its patterns have been learnt. It puts the largest key first.
  void end_server(const std::string& server, const PatternLearner& learner);

  const std::vector<BigKey>& keys() const { return keys_; }
  size_t omitted_findings() const { return omitted_findings_; }

 private:
  void keep_largest();

  std::vector<BigKey> keys_;
  size_t omitted_findings_ = 0;
};

}  // namespace keyheat
