// The sum of all workers' batches.
#pragma once

#include <functional>

#include "tables/server.h"

namespace keyheat {

// What the store adds to a batch for the detectors, row by row.
struct Merged {
  std::vector<Server*> servers;  // Null past the limit on servers.
  std::vector<Recent> before;    // Each key's state ahead of this batch.
};

class Aggregates {
 public:
  static constexpr size_t kMaxServers = Batch::kMaxServers;
  static constexpr size_t kMaxPatternsInAll = 16 << 10;
  static constexpr size_t kMaxClientsInAll = 16 << 10;

  explicit Aggregates(std::function<void(Server&)> on_new_server)
      : on_new_server_(std::move(on_new_server)) {}

  // Valid until the next call.
  const Merged& merge(const Batch& batch);
  void close_slice();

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

  std::function<void(Server&)> on_new_server_;
  std::vector<std::unique_ptr<Server>> servers_;
  absl::flat_hash_map<uint64_t, uint16_t, Prehashed> indexes_;
  KeyWindow keys_;
  Health health_;
  Slice slice_ = 0;
  std::vector<uint16_t> order_;
  Merged merged_;
};

}  // namespace keyheat
