// The sum of all workers' batches.
#pragma once

#include <functional>

#include "tables/server.h"

namespace keyheat {

// What merging a batch tells the detectors, by the batch's rows.
struct Merged {
  struct Key {
    TickLoad in_tick;        // From all batches of this tick, this one included.
    Patterns::Memo pattern;  // A server's keys that have the same one are of one pattern.
    Nanos replaced_before;   // When its value was last replaced, in earlier batches.
  };

  // What earlier batches of this tick had of a key.
  Load load_before(const Batch& batch, size_t row) const {
    Load before;
    before.add(keys[row].in_tick, 1);
    before.add(batch.load(row), -1);
    for (double& amount : before) amount = amount < 0.5 ? 0 : amount;  // What rounding left.
    return before;
  }

  std::vector<Server*> servers;  // Null past the limit on servers.
  std::vector<Key> keys;
};

class Aggregates {
 public:
  static constexpr size_t kMaxServers = Batch::kMaxServers;
  static constexpr size_t kMaxPatternsInAll = 16 << 10;
  static constexpr size_t kMaxClientsInAll = 16 << 10;

  static constexpr size_t kMaxChannelsInAll = 4 << 10;

  using ServerHook = std::function<void(Server&)>;

  // `on_idle_server` is called just before a server that has long been silent is freed.
  Aggregates(ServerHook on_new_server, ServerHook on_idle_server)
      : on_new_server_(std::move(on_new_server)), on_idle_server_(std::move(on_idle_server)) {}

  // Valid until the next call.
  const Merged& merge(const Batch& batch);
  void close_bucket();
  void add_time(uint16_t server, const CallNames& call, Nanos time) {
    const size_t room = std::min(ServerTime::kMaxRows, ServerTime::kMaxRowsInAll / indexes_.size());
    servers_[server]->time().add(call, time, servers_[server]->patterns(), bucket_, room);
  }
  void add_unattributed(uint16_t server, Nanos time) {
    servers_[server]->time().add_unattributed(time, bucket_);
  }

  Health& health() { return health_; }
  const Health& health() const { return health_; }
  const std::vector<std::unique_ptr<Server>>& servers() const { return servers_; }  // Some are null.
  const KeyWindow& keys() const { return keys_; }

  // Busiest first.
  std::vector<ServerSummary> summary(size_t top) const;

 private:
  Server* find_or_add(const Batch::ServerRow& row);
  std::string free_label(const Endpoint& endpoint) const;
  void merge_keys(const Batch& batch);
  void merge_key(const Batch& batch, size_t index, uint32_t tick, size_t pattern_room);

  ServerHook on_new_server_;
  ServerHook on_idle_server_;
  std::vector<std::unique_ptr<Server>> servers_;
  absl::flat_hash_map<uint64_t, uint16_t, Prehashed> indexes_;
  KeyWindow keys_;
  Health health_;
  TimeBucket bucket_ = 0;
  std::vector<uint16_t> order_;
  Merged merged_;
};

}  // namespace keyheat
