// What a member has yet to tell the store. Any thread may add to it, and none ever waits for the store.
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

class Outbox {
 public:
  static constexpr size_t kMaxKeys = 65536;  // For each measure, and for invalidations.

  struct Tally {
    double amount = 0;
    Nanos since = 0;  // None of it happened earlier.
  };
  using Counts =
      std::array<absl::flat_hash_map<std::string, Tally, NameHash, std::equal_to<>>, kMeasureNames.size()>;

  using Quota = std::array<size_t, kMeasureNames.size()>;  // Of keys, by measure.
  static constexpr Quota kNoQuota{kMaxKeys, kMaxKeys, kMaxKeys};

  // What must not wait for the next batch.
  struct Alarms {
    bool empty() const { return written.empty() && !flush && !lost; }

    absl::flat_hash_set<std::string, NameHash, std::equal_to<>> written;
    bool flush = false;
    bool lost = false;  // A write may have gone unseen.
  };

  void count(Measure measure, std::string_view key, double amount, Nanos since) {
    const std::scoped_lock lock(mutex_);
    auto& tallies = counts_[static_cast<size_t>(measure)];
    if (const auto found = tallies.find(key); found != tallies.end()) {
      found->second = {found->second.amount + amount, std::min(found->second.since, since)};
    } else if (tallies.size() < kMaxKeys && key.size() <= kLongestFleetKey) {
      tallies.emplace(key, Tally{amount, since});
    } else {
      ++dropped;
    }
  }

  void invalidate(std::string_view key) {
    raise([&] {
      if (alarms_.written.size() < kMaxKeys) {
        alarms_.written.emplace(key);
      } else {
        alarms_.lost = true;
      }
    });
  }
  void flush() {
    raise([&] { alarms_.flush = true; });
  }
  void lose() {
    raise([&] { alarms_.lost = true; });
  }

  void wait_for_alarm(const std::stop_token& stop, Nanos duration) {
    std::unique_lock lock(mutex_);
    raised_.wait_for(lock, stop, std::chrono::nanoseconds(duration), [&] { return !alarms_.empty(); });
  }
  // Past the quota, the smallest amounts stay, and grow until they are among the largest.
  Counts take_counts(const Quota& quota = kNoQuota);
  Alarms take_alarms() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(alarms_, {});
  }
  void put_back(const Alarms& alarms) {
    for (const std::string& key : alarms.written) invalidate(key);
    if (alarms.flush) flush();
    if (alarms.lost) lose();
  }

  std::atomic<uint64_t> dropped = 0;  // Key reports that were not counted, here or further on.

 private:
  template <typename Change>
  void raise(Change change) {
    const std::scoped_lock lock(mutex_);
    const bool was_quiet = alarms_.empty();
    change();
    if (was_quiet) raised_.notify_one();
  }

  std::mutex mutex_;
  std::condition_variable_any raised_;
  Counts counts_;
  Alarms alarms_;
};

}  // namespace keyheat
