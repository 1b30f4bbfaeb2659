// The store's verdicts as ordinary findings. It is not thread safe.
#pragma once

#include "detect/report.h"
#include "fleet/store/protocol.h"

namespace keyheat {

class FleetFindings {
 public:
  explicit FleetFindings(std::string label) : label_(std::move(label)) {}

  void set_patterns(std::vector<std::string> globs) { patterns_.set_globs(std::move(globs)); }
  // A key that is only pinned is no finding.
  void on_hot(const HotKey& key, Nanos clock_offset);
  void on_cold(const std::string& key);

  // The worst, first.
  Findings current() const;
  FindingLog& log() { return log_; }

 private:
  // Far smaller than a Finding, since there may be a hundred thousand.
  struct Verdict {
    Episode episode;
    std::string rule;
  };

  Finding finding_of(const std::string& key, const Verdict& verdict) const;

  std::string label_;
  Patterns patterns_;
  absl::flat_hash_map<std::string, Verdict> verdicts_;
  FindingLog log_{true};
};

}  // namespace keyheat
