// What the commands on one key show it to be: a queue, a lock, a counter, a session or a cached value.
#pragma once

#include "detect/attribution.h"

namespace keyheat {

// Remembers which keys were popped from or set with NX, since that may have stopped by the time that a key is
// hot or big. It has fixed memory, and a newer key may take an older one's place.
class RoleHints {
 public:
  void on_batch(const Batch& batch);
  bool was_popped(uint64_t hash) const { return popped_[hash % kSlots] == check_of(hash); }
  bool was_locked(uint64_t hash) const { return locked_[hash % kSlots] == check_of(hash); }

 private:
  static constexpr size_t kSlots = 1 << 14;
  static uint32_t check_of(uint64_t hash) { return static_cast<uint32_t>(hash >> 32) | 1U; }

  std::vector<uint32_t> popped_ = std::vector<uint32_t>(kSlots);
  std::vector<uint32_t> locked_ = std::vector<uint32_t>(kSlots);
};

// It weighs about the last half minute of the key's traffic.
class KeyUsage {
 public:
  // What a command does with a key.
  enum class Use : uint8_t {
    kOther,
    kRead,
    kOverwrite,
    kTry,  // SET NX
    kPush,
    kPop,
    kAcknowledge,
    kIncrement,
    kSlideWindow,
    kExpire,
    kReadAndExpire,
    kScript,
    kCount
  };

  // Adds an event that stands for `weight` of them.
  void add(const Batch& batch, const Batch::KeyEvent& event, double weight);
  Finding::Usage describe(const RoleHints& hints, uint64_t hash) const;

 private:
  struct Sums {
    std::array<float, static_cast<size_t>(Use::kCount)> by_use{};
    float accesses = 0;
    float writes = 0;
    float failed_tries = 0;
    float empty_polls = 0;
    float pushed = 0;  // Elements, as the next two are.
    float popped = 0;
    float acknowledged = 0;
  };

  void advance_to(Nanos time);
  void add_flow(const Batch& batch, const Batch::KeyEvent& event, Use use, double weight);
  double share(Use use) const {
    return sums_.by_use[static_cast<size_t>(use)] / std::max(sums_.accesses, 1.0F);
  }
  KeyRole role(const RoleHints& hints, uint64_t hash) const;

  Sums sums_;
  Nanos since_ = 0;  // The sums are as if they began then.
  Nanos latest_ = 0;
  uint32_t value_bytes_ = 0;  // Of a string, as last seen.
  bool was_popped_ = false;
  std::vector<Attribution> ends_;  // None, or those who push and those who pop.
};

}  // namespace keyheat
