// A member's copy of the fleet's hot keys, and whether it is in sync with the store. It does no I/O.
#pragma once

#include <absl/container/flat_hash_map.h>

#include "fleet/store/protocol.h"

namespace keyheat {

// Called on the subscriber's thread.
class HotSetListener {
 public:
  virtual ~HotSetListener() = default;
  // A key has become hot, or its details have changed. Adding `clock_offset` to a store time in nanoseconds
  // gives the local monotonic time, erring on the early side.
  virtual void on_hot(const HotKey& key, Nanos clock_offset) = 0;
  virtual void on_cold(const std::string& key) = 0;
  virtual void on_invalidate(const std::string& /*key*/) {}
  virtual void on_flush() {}
  // Every write before `until` can be expected to produce an invalidation. 0 means that the fleet is in
  // doubt.
  virtual void on_trust(Nanos /*until*/) {}
};

class HotSet {
 public:
  // An event counts as missed this long after a status reply has included its number.
  static constexpr Nanos kEventTimeout = 500 * kMillisecond;

  HotSet(HotSetListener& listener, Nanos min_refresh_period)
      : listener_(listener), min_refresh_period_(min_refresh_period) {}

  // A subscription has begun, so every shard must be listed.
  void restart(size_t shards);
  void apply(const FleetEvent& event, Nanos now);
  // Compares the position in a status reply with that of the events received.
  void check(size_t index, const ShardStatus& status, Nanos asked_at);
  // Takes a complete listing of a shard.
  void replace(size_t index, const ShardStatus& status, std::vector<HotKey> keys, Nanos asked_at);

  size_t shards() const { return shards_.size(); }
  bool needs_listing(size_t index, Nanos now) const;
  bool is_in_sync() const;
  // Whether the store has published events that did not arrive in time.
  bool has_missed_events(Nanos now) const;
  bool holds_keys(size_t index) const { return !shards_[index].keys.empty(); }
  // What a shard has lost if it has started again since it was listed: pins first, and at most `limit`.
  std::vector<const HotKey*> lost_keys(size_t index, const ShardStatus& status, size_t limit) const;

 private:
  struct Shard {
    absl::flat_hash_map<std::string, HotKey> keys;
    Position position;
    int64_t listed_seq = 0;
    bool is_stale = true;
    Nanos clock_offset = 0;
    Nanos listed_at = 0;
    Nanos last_event_at = 0;
    int64_t expected_seq = 0;
    Nanos expected_since = 0;
  };

  // Returns whether the event is later than the shard's listing.
  static bool advance(Shard& shard, const Position& position, Nanos now);

  HotSetListener& listener_;
  Nanos min_refresh_period_;
  std::vector<Shard> shards_;
};

}  // namespace keyheat
