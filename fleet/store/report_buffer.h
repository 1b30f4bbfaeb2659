// The counts and invalidations that a member has yet to send. Any thread may add to it without waiting for
// the store.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <stop_token>
#include <utility>

#include "core/hash.h"
#include "fleet/store/protocol.h"

namespace keyheat {

// For maps from names that are searched with a view.
struct NameHash {
  using is_transparent = void;
  size_t operator()(std::string_view name) const { return hash_bytes(name); }
};

class ReportBuffer {
 public:
  static constexpr size_t kMaxKeys = 65536;  // For each measure, and for invalidations.

  struct Count {
    double amount = 0;
    Nanos since = 0;  // The time of the earliest event in it.
  };
  using KeyCounts = absl::flat_hash_map<std::string, Count, NameHash, std::equal_to<>>;
  using Counts = std::array<KeyCounts, kMeasures.size()>;

  using Quota = std::array<size_t, kMeasures.size()>;  // How many keys to take for each measure.
  static constexpr Quota kNoQuota{kMaxKeys, kMaxKeys, kMaxKeys};

  // These are sent at once, without waiting for the next batch of counts.
  struct Invalidations {
    bool empty() const { return written.empty() && !flush && !lost; }

    absl::flat_hash_set<std::string, NameHash, std::equal_to<>> written;
    bool flush = false;
    bool lost = false;  // A write may have gone unseen.
  };

  void count(Measure measure, std::string_view key, double amount, Nanos since) {
    const std::scoped_lock lock(mutex_);
    auto& counts = counts_[static_cast<size_t>(measure)];
    if (const auto found = counts.find(key); found != counts.end()) {
      found->second = {found->second.amount + amount, std::min(found->second.since, since)};
    } else if (counts.size() < kMaxKeys && key.size() <= kMaxFleetKeyBytes) {
      counts.emplace(key, Count{amount, since});
    } else {
      ++dropped;
    }
  }

  void invalidate(std::string_view key) {
    update([&] {
      if (invalidations_.written.size() < kMaxKeys) {
        invalidations_.written.emplace(key);
      } else {
        invalidations_.lost = true;
      }
    });
  }
  void flush() {
    update([&] { invalidations_.flush = true; });
  }
  void report_loss() {
    update([&] { invalidations_.lost = true; });
  }

  void wait_for_invalidation(const std::stop_token& stop, Nanos duration) {
    std::unique_lock lock(mutex_);
    has_invalidations_.wait_for(lock, stop, std::chrono::nanoseconds(duration),
                                [&] { return !invalidations_.empty(); });
  }
  // Takes the largest counts up to the quota. The rest stay and keep accumulating.
  Counts take_counts(const Quota& quota = kNoQuota);
  Invalidations take_invalidations() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(invalidations_, {});
  }
  void requeue(const Invalidations& invalidations) {
    for (const std::string& key : invalidations.written) invalidate(key);
    if (invalidations.flush) flush();
    if (invalidations.lost) report_loss();
  }

  std::atomic<uint64_t> dropped = 0;  // Key reports that were not counted, here or in the store.

 private:
  template <typename Change>
  void update(Change change) {
    const std::scoped_lock lock(mutex_);
    const bool was_empty = invalidations_.empty();
    change();
    if (was_empty) has_invalidations_.notify_one();
  }

  std::mutex mutex_;
  std::condition_variable_any has_invalidations_;
  Counts counts_;
  Invalidations invalidations_;
};

}  // namespace keyheat
