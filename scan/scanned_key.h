// What a scan learns of one key.
#pragma once

#include "detect/finding.h"

namespace keyheat {

struct ScannedKey {
  // What PTTL gives for a key with no expiry, and what stands for no answer.
  static constexpr int64_t kNoTtl = -1;
  static constexpr int64_t kUnknownTtl = -3;

  std::string name;  // Whole while the key is being measured, and a stored name after that.
  std::string type;  // As TYPE gives it.
  std::string server;
  int database = 0;
  int64_t ttl_ms = kUnknownTtl;
  Nanos seen_at = 0;  // On the Unix clock.

  std::optional<uint64_t> memory;
  bool memory_is_estimate = false;

  // These are known only of a key that was measured.
  bool is_measured = false;
  KeySize size;
  bool has_consumer_groups = false;  // Of a stream.
};

}  // namespace keyheat
