// Measures keys on a server with quick commands only. No sampled size comes out of it.
#pragma once

#include <functional>

#include "detect/finding.h"
#include "detect/rules.h"
#include "redis/link.h"

namespace keyheat {

// MEMORY USAGE looks at this many elements in the first pass: all of a small key, and enough to pick a larger
// one.
inline constexpr uint64_t kFirstSamples = 128;

struct ScannedKey {
  std::string name;
  std::string type;                // As TYPE gives it.
  std::optional<uint64_t> memory;  // May be sampled, so it only steers the search.
  KeySize size;
  SizeObservation::Expiry expiry = SizeObservation::Expiry::kUnknown;
};

// One server, as it is being measured.
struct Measuring {
  RedisLink& link;
  const Thresholds& thresholds;
  bool may_compress_lists = true;
  std::function<void(size_t elements)> on_page;  // So that the caller can throttle.
  std::function<void(std::string_view command, const redisReply& error)> on_refusal;
};

// No big key of this type takes less memory.
uint64_t least_memory(const Measuring& server, std::string_view type);

// Whether MEMORY USAGE is all that tells the bytes of this type, as with a module's.
bool has_only_memory(std::string_view type);

// Sets each key's size and expiry.
void measure(const Measuring& server, std::span<ScannedKey> keys);

}  // namespace keyheat
