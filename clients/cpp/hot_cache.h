// The hot keys and their cached values. It is thread safe and does no I/O.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "clients/cpp/cached_value.h"
#include "clients/cpp/striped_lock.h"
#include "fleet/store/hot_set.h"
#include "fleet/store/recent_writes.h"
#include "fleet/store/report_buffer.h"

namespace keyheat {

class HotCache final : public HotSetListener {
 public:
  using Clock = Nanos (*)();
  // The monotonic clock as of the kernel's last tick: a few milliseconds behind, and several times quicker.
  static Nanos coarse_now() { return read_clock(CLOCK_MONOTONIC_COARSE); }

  HotCache(const FleetClient::Options& options, ReportBuffer& buffer, Clock clock = coarse_now);

  bool is_hot(std::string_view key);
  FleetClient::Lookup get(std::string_view key);
  bool set_if_hot(std::string_view key, std::optional<std::string> text, const FleetClient::Ticket& ticket);
  FleetClient::Value get_or_load(std::string_view key, const FleetClient::Loader& load);
  // Returns whether the key is hot. If it turns out later to have been hot, it is invalidated then.
  bool remove(std::string_view key);

  // Reports the hits since the last call as accesses, so that cached keys stay hot, and frees expired values.
  void report_hits();
  FleetClient::Status status();

  void on_hot(const HotKey& key, Nanos clock_offset) override;
  void on_cold(const std::string& key) override;
  void on_invalidate(const std::string& key) override;
  void on_flush() override;
  void on_trust(Nanos until) override;

 private:
  // One load, which other callers wait for.
  struct PendingLoad {
    std::mutex mutex;
    std::condition_variable finished;
    bool is_finished = false;
    std::optional<FleetClient::Value> value;  // None if the load threw.
    FleetClient::Ticket ticket;
    std::shared_ptr<PendingLoad> timed_out;  // The load that this replaced; its waiters take either result.
  };

  struct Entry {
    uint64_t version = 0;  // Changes whenever a load that is under way may have become stale.
    std::shared_ptr<PendingLoad> pending;
  };

  Entry* find(std::string_view key);
  CachedValue* find_value(std::string_view key);
  FleetClient::Lookup look_up(std::string_view key);
  // When doubt begins, each value expires after its own short lifetime, so that they do not all reload at
  // once.
  Nanos deadline(const CachedValue& value) const {
    return std::min(value.expires_at,
                    std::max(value.loaded_at, trusted_until_.load()) + value.doubt_lifetime);
  }
  bool store(const std::shared_ptr<CachedValue>& value, const FleetClient::Ticket& ticket);
  void drop(CachedValue& value);
  void report(CachedValue& value);
  void invalidate(std::string_view key, Entry& entry);
  FleetClient::Value run_load(std::string_view key, const std::shared_ptr<PendingLoad>& pending,
                              const FleetClient::Loader& load);
  void finish_load(std::string_view key, std::shared_ptr<PendingLoad> pending,
                   const std::shared_ptr<CachedValue>& value);

  const size_t max_entries_;
  const size_t max_bytes_;
  const Nanos lifetime_;
  const Nanos doubt_lifetime_;
  const Clock now_;
  ReportBuffer& buffer_;

  std::mutex removals_mutex_;
  RecentWrites removals_;

  StripedLock lock_;
  absl::flat_hash_map<std::string, Entry, NameHash, std::equal_to<>> entries_;  // One for each hot key.
  absl::flat_hash_set<CachedValue*, CachedValue::ByKey, CachedValue::ByKey> values_;
  CachedValue::Queue stored_;  // Owns them, the oldest first.
  size_t bytes_ = 0;
  uint64_t versions_ = 0;
  std::minstd_rand random_{std::random_device()()};
  Nanos trusted_since_ = 0;
  std::atomic<Nanos> trusted_until_ = 0;

  // Guarded by lock_.writer_mutex().
  Nanos reported_at_;
  uint64_t reported_hits_ = 0;
};

}  // namespace keyheat
