// Measures keys on a server with quick commands only. A size is exact or a lower bound.
#pragma once

#include <functional>

#include "detect/rules.h"
#include "redis/link.h"
#include "scan/scanned_key.h"

namespace keyheat {

// MEMORY USAGE looks at this many elements in the first pass: all of a small key, and enough to pick a larger
// one.
inline constexpr uint64_t kFirstSamples = 128;

// One server, as it is being measured.
struct Measuring {
  RedisLink& link;
  const Thresholds& thresholds;
  bool may_compress_lists = true;
  bool leaves_untouched = false;  // It has taken CLIENT NO-TOUCH.
  // False for Kvrocks, whose MEMORY USAGE takes no SAMPLES and can be a thousand times too high or too low.
  bool knows_memory = true;
  std::function<void(size_t elements)> on_page;  // So that the caller can throttle.
  std::function<void(std::string_view command, const redisReply& error)> on_refusal;
};

// Whether the key may be big, or may have more elements than the first pass looked at.
bool needs_measuring(const Measuring& server, const ScannedKey& key);

// Whether MEMORY USAGE is all that tells the bytes of this type, as with a module's.
bool has_only_memory(std::string_view type);

// Sets each key's size, and improves its memory. If it throws, what it has set so far still holds.
void measure(const Measuring& server, std::span<ScannedKey> keys);

}  // namespace keyheat
