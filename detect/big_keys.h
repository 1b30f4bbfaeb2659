// The keys that traffic has shown to be big. The biggest are tracked in detail, and the rest only counted.
#pragma once

#include <absl/container/flat_hash_set.h>
#include <absl/container/node_hash_map.h>

#include <deque>

#include "core/hash_filter.h"
#include "detect/finding_log.h"
#include "detect/growing_keys.h"
#include "detect/key_usage.h"
#include "detect/server_state.h"
#include "detect/tick.h"
#include "tables/aggregates.h"

namespace keyheat {

class BigKeys {
 public:
  static constexpr size_t kMaxTracked = 16 << 10;
  static constexpr size_t kMaxCounted = 900'000;
  static constexpr size_t kMaxEventsPerTick = 100;
  // Expiry, eviction and a script's undeclared keys are not on the wire, so no size is believed for longer.
  static constexpr Nanos kMaxAge = 3600 * kSecond;

  // `sees_all_writes` is false on the client side, where the writes of other hosts are missing.
  BigKeys(const ServerStates& servers, const RoleHints& hints, FindingLog& log, bool sees_all_writes)
      : servers_(servers), hints_(hints), log_(log), sees_all_writes_(sees_all_writes) {}

  void on_batch(const Batch& batch, const Merged& merged);
  void on_tick(const Tick& tick);
  void apply_rules();
  void forget_server(uint16_t server);

  bool is_tracked(uint64_t key_hash) const { return filter_.may_have(key_hash) && keys_.contains(key_hash); }
  // Appends the worst, and returns how many more there are.
  size_t list(std::vector<Finding>& findings, size_t limit) const;

 private:
  struct OpenFinding {
    Episode episode;
    bool is_announced = false;  // Its start is in the log.
    KnownSize
        known;  // When it was last over its threshold, so that it can still be described once it is gone.
  };
  struct Key {
    void add_use(const Batch& batch, const Batch::KeyEvent& event) {
      attribution.add(batch, event, 1);
      usage.add(batch, event, batch.weight);
    }

    std::string name;
    uint16_t server = 0;
    Database database = kUnknownDatabase;
    Nanos exact_at = 0;     // When an exact size was last observed.
    Nanos measured_at = 0;  // When any size was.
    Nanos seen_at = 0;
    KnownSize known;
    std::array<std::optional<OpenFinding>, kBigReasons.size()> open;
    Attribution attribution{4};
    KeyUsage usage;
    std::vector<Finding::Point> history;
  };
  using Keys = absl::node_hash_map<uint64_t, Key, Prehashed>;
  // No observation within these makes a key big.
  struct Floors {
    uint32_t bytes;
    uint32_t elements;
  };
  // Kept for each server, so that a flush costs nothing for the keys of the others.
  struct ServerKeys {
    absl::flat_hash_set<uint64_t, Prehashed> tracked;
    absl::flat_hash_set<uint64_t, Prehashed> counted;
    double min_excess = 1;  // A key must be past this to be tracked. It rises when the table is full.
    Nanos flushed_at = 0;
    Database flushed = kUnknownDatabase;
    bool is_unchanged = false;  // Since that flush, so the same flush again would end nothing.
  };

  // In big_keys.cc: following the observations.
  bool may_sum_writes(const Batch& batch) const {
    return sees_all_writes_ && batch.weight == 1 && !batch.health.may_hide_writes();
  }
  bool select_rows(const Batch& batch, const Merged& merged);
  void apply(const Batch& batch, const Batch::KeyEvent& event, const Merged& merged);
  void apply_to_tracked(Keys::iterator entry, const Batch::KeyEvent& event, Nanos time);
  std::optional<KnownSize> apply_to_untracked(const Batch& batch, const Batch::KeyEvent& event,
                                              uint16_t server, Nanos time);
  Keys::iterator admit(uint64_t hash, Key&& key);
  void flush(uint16_t server, Database database, Nanos time);
  void review(Keys::iterator entry, std::string_view cause, Nanos time);
  void remove(Keys::iterator entry, std::string_view cause);
  void make_room();
  void count(uint64_t hash, uint16_t server);
  void uncount(uint64_t hash, uint16_t server) { counted_ -= by_server_[server].counted.erase(hash); }
  void forget_counted(ServerKeys& server) { counted_ -= std::exchange(server.counted, {}).size(); }
  double excess(const Key& key) const { return key.known.excess(servers_[key.server].thresholds()); }

  // In big_findings.cc: reporting them.
  void queue_announcement(uint64_t hash, uint16_t server);
  void announce();
  void end(uint64_t hash, Key& key, std::optional<OpenFinding>& open, std::string_view cause);
  Finding finding(uint64_t hash, const Key& key, const OpenFinding& open) const;

  const ServerStates& servers_;
  const RoleHints& hints_;
  FindingLog& log_;
  const bool sees_all_writes_;
  Keys keys_;
  HashFilter filter_;
  GrowingKeys growing_;
  std::vector<ServerKeys> by_server_ = std::vector<ServerKeys>(Aggregates::kMaxServers);
  size_t counted_ = 0;
  std::optional<Key> renamed_;                       // Between a rename's two events.
  std::vector<Floors> floors_;                       // By the servers of the batch at hand.
  std::vector<bool> is_replayed_;                    // By its keys.
  std::array<std::deque<uint64_t>, 2> unannounced_;  // Those of servers that have few, and then the rest.
  size_t events_left_ = kMaxEventsPerTick;
  Nanos now_ = 0;
};

}  // namespace keyheat
