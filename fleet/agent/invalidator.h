// Finds in an agent's batches what makes cached values stale: writes to hot keys, flushes, and lost traffic.
#pragma once

#include "fleet/agent/fleet_servers.h"
#include "fleet/store/recent_writes.h"
#include "fleet/store/report_buffer.h"
#include "tables/batch.h"

namespace keyheat {

// It is not thread safe.
class Invalidator {
 public:
  Invalidator(ReportBuffer& buffer, double sample) : buffer_(buffer), sample_(sample) {}

  void observe(const Batch& batch, const FleetServers& servers);

  // Applications may have cached the key from `since` on, which can be before this agent hears of it.
  void on_hot(const std::string& key, Nanos since);
  void on_cold(const std::string& key);

 private:
  void on_write(std::string_view name, Nanos time);

  ReportBuffer& buffer_;
  double sample_;
  // Whole names, by the hash of their stored form.
  absl::flat_hash_map<uint64_t, std::string, Prehashed> hot_;
  RecentWrites writes_;
};

}  // namespace keyheat
