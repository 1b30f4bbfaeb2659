// Adds up the writes to collections that are not big yet, so that many small pushes can prove one big.
#pragma once

#include <utility>

#include "detect/known_size.h"

namespace keyheat {

// A cache of fixed size, in which a new key takes the place of the smallest of four.
class GrowingKeys {
 public:
  struct Entry {
    KnownSize known;
    Database database = kUnknownDatabase;
  };

  bool empty() const { return is_empty_; }
  Entry* find(uint64_t hash) {
    for (const Slot& slot : set_of(hash)) {
      if (slot.tag == tag_of(hash)) return &entry_of(slot);
    }
    return nullptr;
  }
  Entry& add(uint64_t hash) {
    is_empty_ = false;
    Slot& smallest = *std::ranges::min_element(set_of(hash), {}, &Slot::excess);
    smallest = {tag_of(hash)};
    return entry_of(smallest) = {};
  }
  // `excess` is its size over the nearest threshold. At 0 it is forgotten.
  void update(const Entry& entry, double excess) {
    Slot& slot = slots_[static_cast<size_t>(&entry - entries_.data())];
    slot = excess > 0 ? Slot{slot.tag, static_cast<float>(excess)} : Slot{};
  }
  void clear() {
    if (!std::exchange(is_empty_, true)) std::ranges::fill(slots_, Slot{});
  }

 private:
  static constexpr size_t kWays = 4;
  static constexpr size_t kMaxKeys = 4096;

  struct Slot {
    uint32_t tag = 0;
    float excess = 0;
  };

  static uint32_t tag_of(uint64_t hash) { return static_cast<uint32_t>(hash >> 32) | 1; }
  std::span<Slot> set_of(uint64_t hash) {
    return std::span(slots_).subspan(hash % (kMaxKeys / kWays) * kWays, kWays);
  }
  Entry& entry_of(const Slot& slot) { return entries_[static_cast<size_t>(&slot - slots_.data())]; }

  std::vector<Slot> slots_{kMaxKeys};
  std::vector<Entry> entries_{kMaxKeys};
  bool is_empty_ = true;
};

}  // namespace keyheat
