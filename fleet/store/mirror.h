// A member's copy of the hot set, and whether it is in step with the store. It does no I/O.
#pragma once

#include <absl/container/flat_hash_map.h>

#include "fleet/store/protocol.h"

namespace keyheat {

// Called on the subscriber's thread.
class HotSetWatcher {
 public:
  virtual ~HotSetWatcher() = default;
  // A key has become hot, or what is known of it has changed. `clock_offset` plus a time of the store's, in
  // nanoseconds, is that moment on the monotonic clock, or a little earlier.
  virtual void on_hot(const HotKey& key, Nanos clock_offset) = 0;
  virtual void on_cold(const std::string& key) = 0;
  virtual void on_invalidate(const std::string& /*key*/) {}
  virtual void on_flush() {}
  // Until then, every write can be expected to bring its invalidation. 0 withdraws that.
  virtual void on_trust(Nanos /*until*/) {}
};

class Mirror {
 public:
  // An event may take this long to follow the status that counts it.
  static constexpr Nanos kEventPatience = 500 * kMillisecond;

  Mirror(HotSetWatcher& watcher, Nanos least_refresh) : watcher_(watcher), least_refresh_(least_refresh) {}

  // A subscription has begun, so every part must be listed.
  void restart(size_t parts);
  void apply(const FleetEvent& event, Nanos now);
  // Compares the store's word with what its events have told.
  void check(size_t index, const PartStatus& status, Nanos asked_at);
  void replace(size_t index, const PartStatus& status, std::vector<HotKey> keys, Nanos asked_at);

  size_t parts() const { return parts_.size(); }
  bool needs_listing(size_t index, Nanos now) const;
  bool is_in_step() const;
  // Whether the store has published what never came.
  bool is_deaf(Nanos now) const;
  bool holds_keys(size_t index) const { return !parts_[index].keys.empty(); }
  // What a part has lost if it has started again since it was listed: pins first, and at most `most`.
  std::vector<const HotKey*> lost_keys(size_t index, const PartStatus& status, size_t most) const;

 private:
  struct Part {
    absl::flat_hash_map<std::string, HotKey> keys;
    Position position;
    int64_t listed_seq = 0;
    bool is_stale = true;
    Nanos clock_offset = 0;
    Nanos listed_at = 0;
    Nanos moved_at = 0;
    int64_t awaited_seq = 0;
    Nanos awaited_since = 0;
  };

  // Returns whether the event is later than the part's listing.
  static bool advance(Part& part, const Position& position, Nanos now);

  HotSetWatcher& watcher_;
  Nanos least_refresh_;
  std::vector<Part> parts_;
};

}  // namespace keyheat
