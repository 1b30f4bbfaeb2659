// What to scan, and how.
#pragma once

#include "detect/rules.h"
#include "redis/target.h"

namespace keyheat {

struct ScanOptions {
  bool is_cancelled() const { return target.is_cancelled && target.is_cancelled(); }

  RedisTarget target;
  Rules rules;
  double keys_per_second = 0;  // 0 for no limit.
  size_t top = 0;              // How many of the largest keys to keep.
  bool prefers_replicas = false;
  std::string sentinel_primary;  // Empty for all that a Sentinel watches.
  std::optional<std::string> sentinel_password;
  std::function<void(uint64_t done, uint64_t total)> on_progress;
  std::function<void(const std::string& note)> on_note;  // Called at once, so that the user can still stop.
};

}  // namespace keyheat
