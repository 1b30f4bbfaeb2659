// Measures keys on a server with quick commands only. No sampled size comes out of it.
#pragma once

#include <functional>

#include "detect/finding.h"
#include "detect/rules.h"
#include "store/redis_link.h"

namespace keyheat {

// MEMORY USAGE looks at this many elements in the first pass: all of a small key, and enough to pick a larger
// one.
inline constexpr uint64_t kFirstSamples = 128;

struct ScannedKey {
  std::string name;
  std::string type;                // As TYPE gives it.
  std::optional<uint64_t> memory;  // May be sampled, so it only steers the search.
  KeySize size;
  Fact::Expiry expiry = Fact::Expiry::kUnknown;
};

// Sets each key's size and expiry. `on_read` is told of each page of elements, so that it can throttle.
void measure(RedisLink& link, std::span<ScannedKey> keys, const Thresholds& thresholds,
             const std::function<void(size_t)>& on_read);

}  // namespace keyheat
