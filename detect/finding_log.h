// The life cycle that all findings share: a detector reports each one's start, changes and end here.
#pragma once

#include <deque>
#include <utility>

#include "detect/finding.h"

namespace keyheat {

// Findings as they start and end, in order.
using FindingEvents = std::vector<Finding>;

class FindingLog {
 public:
  static constexpr size_t kMaxEnded = 100;

  // Only a live log keeps events. A file's keeps every hot or slow finding that cooled, up to a bound.
  explicit FindingLog(bool is_live) : is_live_(is_live) {}

  bool is_live() const { return is_live_; }
  void on_start(Finding finding);
  // A finding has changed its severity, or has started or ended without an event.
  void on_change() { ++changes_; }
  void on_end(Finding finding, std::string_view cause);

  bool has_events() const { return !events_.empty(); }
  FindingEvents take_events() { return std::exchange(events_, {}); }
  // Rises with every start, change and end.
  uint64_t changes() const { return changes_; }
  // Latest first.
  const std::deque<Finding>& ended() const { return ended_; }
  const std::vector<Finding>& cooled() const { return cooled_; }
  size_t cooled_omitted() const { return cooled_omitted_; }

 private:
  bool is_live_;
  uint64_t changes_ = 0;
  FindingEvents events_;
  std::deque<Finding> ended_;
  std::vector<Finding> cooled_;
  size_t cooled_omitted_ = 0;
};

// Cuts a list of ended findings, latest first, to kMaxEnded. It keeps the latest few and the most severe.
void trim_ended(std::deque<Finding>& ended);

// Cuts the hot and slow findings among `all` as keep_worst() does, and sorts all worst first. Returns how
// many it cut.
size_t keep_worst_hot(std::vector<Finding>& all);

}  // namespace keyheat
