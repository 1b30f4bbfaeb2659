// Numbered batches of counts that the store has not yet confirmed, for each of its parts.
#pragma once

#include <deque>
#include <nlohmann/json.hpp>

#include "fleet/store/outbox.h"

namespace keyheat {

class Backlog {
 public:
  static constexpr size_t kMaxReportsInABatch = 1000;
  static constexpr size_t kMaxBytes = 8 << 20;
  // Less than the time for which the store remembers a sender's last batch.
  static constexpr Nanos kLongestWait = 30 * kSecond;

  struct Entry {
    StoreJson fields;  // Of a report.
    size_t reports = 0;
    size_t bytes = 0;
    Nanos made_at = 0;
  };

  // Returns how many key reports it gave up, the oldest first, to stay within its bounds.
  size_t add(const Outbox::Counts& counts, size_t parts, Nanos now);
  // The same until it is popped, so that a batch which is sent again keeps its number.
  const Entry* next(size_t part) const { return queues_[part].empty() ? nullptr : &queues_[part].front(); }
  // Returns how many key reports it had.
  size_t pop(size_t part);

 private:
  std::vector<std::deque<Entry>> queues_;
  size_t bytes_ = 0;
  int64_t batches_ = 0;
};

}  // namespace keyheat
