// Turns writes to hot keys into invalidations. It is thread safe, and a write to any other key takes no lock.
//
// A needless invalidation costs one load, and a missed one serves a stale value, so in doubt it is sent.
#pragma once

#include "core/key_name.h"
#include "fleet/store/recent_writes.h"
#include "fleet/store/report_buffer.h"

namespace keyheat {

class Invalidator {
 public:
  explicit Invalidator(ReportBuffer& buffer) : buffer_(buffer) {}

  // This notes the write and then looks for the key, and on_hot() does the reverse, so one of them sees the
  // other.
  void on_write(std::string_view stored, Nanos time) {
    const uint64_t hash = hash_bytes(stored);
    writes_.add(hash, time);
    if (hot_in_slot_[hash % kSlots] == 0) return;
    const std::scoped_lock lock(mutex_);
    if (const auto found = hot_.find(hash); found != hot_.end()) buffer_.invalidate(found->second);
  }

  // Applications may have cached the key from `since` on, which can be before this agent hears of it.
  void on_hot(const std::string& key, Nanos since) {
    const uint64_t hash = hash_bytes(stored_name(key));
    const std::scoped_lock lock(mutex_);
    if (!hot_.emplace(hash, key).second) return;
    ++hot_in_slot_[hash % kSlots];
    if (writes_.has_since(hash, since)) buffer_.invalidate(key);
  }

  void on_cold(const std::string& key) {
    const uint64_t hash = hash_bytes(stored_name(key));
    const std::scoped_lock lock(mutex_);
    if (hot_.erase(hash) > 0) --hot_in_slot_[hash % kSlots];
  }

 private:
  static constexpr size_t kSlots = 1 << 16;

  ReportBuffer& buffer_;
  RecentWrites writes_;
  std::vector<std::atomic<uint16_t>> hot_in_slot_ = std::vector<std::atomic<uint16_t>>(kSlots);
  std::mutex mutex_;
  absl::flat_hash_map<uint64_t, std::string, Prehashed> hot_;  // Whole names, by the hash of the stored name.
};

}  // namespace keyheat
