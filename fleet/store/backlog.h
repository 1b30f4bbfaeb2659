// A queue for each shard of the numbered batches of counts that the store has not yet acknowledged.
#pragma once

#include <deque>
#include <nlohmann/json.hpp>

#include "fleet/store/report_buffer.h"

namespace keyheat {

class Backlog {
 public:
  static constexpr size_t kMaxReportsPerBatch = 1000;
  static constexpr size_t kMaxBytes = 8 << 20;
  // Shorter than the store remembers a sender's last batch number, so that a retry never counts twice.
  static constexpr Nanos kMaxAge = 30 * kSecond;

  struct Entry {
    StoreJson fields;  // The fields of a `report` request.
    size_t reports = 0;
    size_t bytes = 0;
    Nanos created_at = 0;
  };

  // Returns how many key reports it dropped, oldest first, to stay within its bounds. `is_own` marks a
  // library's counts of its own accesses, which the store takes only while there is no agent.
  size_t add(const ReportBuffer::Counts& counts, size_t shards, Nanos now, bool is_own = false);
  // Returns the same batch until pop(), so that a retry keeps its number.
  const Entry* next(size_t shard) const { return queues_[shard].empty() ? nullptr : &queues_[shard].front(); }
  // Returns how many key reports it had.
  size_t pop(size_t shard);

 private:
  std::vector<std::deque<Entry>> queues_;
  size_t bytes_ = 0;
  int64_t batches_ = 0;
};

}  // namespace keyheat
