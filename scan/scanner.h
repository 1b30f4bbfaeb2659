// Searches servers for big keys that no traffic touches. It only reads.
#pragma once

#include <map>

#include "detect/report.h"
#include "scan/measure.h"

namespace keyheat {

struct ScanOptions {
  RedisTarget target;
  Rules rules;
  double keys_per_second = 0;  // 0 for no limit.
  bool prefers_replicas = false;
  std::function<void(uint64_t done, uint64_t total)> on_progress;
};

struct ScanResult {
  struct TypeSummary {
    uint64_t keys = 0;
    ScannedKey largest;
    std::string server;
    int database = 0;
  };

  Findings findings;
  std::map<std::string, TypeSummary> types;
  std::vector<std::string> servers;
  uint64_t keys = 0;
  std::vector<std::string> failures;  // Each left part of a server unscanned.
};

// Throws a Failure if the target cannot be reached at all.
ScanResult scan(const ScanOptions& options);

}  // namespace keyheat
