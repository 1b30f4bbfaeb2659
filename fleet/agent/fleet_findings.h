// A fleet's verdicts as ordinary findings.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>

#include "detect/report.h"
#include "fleet/store/protocol.h"

namespace keyheat {

// It is not thread safe.
class FleetFindings {
 public:
  static constexpr size_t kMaxNews = 4 * Finding::kMaxOfAKind;

  explicit FleetFindings(std::string label) : label_(std::move(label)) {}

  void set_patterns(std::vector<std::string> globs) { patterns_.set_globs(std::move(globs)); }
  // A key that is only pinned is no finding.
  void on_hot(const HotKey& key, Nanos clock_offset);
  void on_cold(const std::string& key);

  bool has_events() const { return !news_.empty(); }
  std::vector<Finding> take_events() { return std::exchange(news_, {}); }
  // The worst, first.
  Findings current() const;
  const std::deque<Finding>& ended() const { return ended_; }

 private:
  // Far smaller than a Finding, since there may be a hundred thousand.
  struct Verdict {
    Reason reason;
    std::string rule;
    double value;
    double threshold;
    Nanos first_seen;
    Nanos last_seen;
  };

  Finding finding_of(const std::string& key, const Verdict& verdict) const;
  void tell(Finding finding);

  std::string label_;
  Patterns patterns_;
  absl::flat_hash_map<std::string, Verdict> verdicts_;
  std::vector<Finding> news_;
  std::deque<Finding> ended_;  // Latest first.
};

}  // namespace keyheat
