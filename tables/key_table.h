// The keys of the open slice, in fixed memory.
//
// When it is full it drops its lesser keys. Each server's `floor` is then the most accesses that an absent
// key may have had, and a key that enters later carries that as its error, as in Space-Saving.
#pragma once

#include <span>
#include <vector>

#include "tables/batch.h"

namespace keyheat {

// A key's load in the current tick, and when its value was last replaced.
struct Recent {
  Nanos replaced_at = 0;
  uint32_t tick = 0;
  uint32_t accesses = 0;
  uint32_t misses = 0;
  uint32_t bytes = 0;
};

class KeyTable {
 public:
  static constexpr size_t kMostKeys = (1 << 16) - 1;

  struct Entry {
    uint64_t hash = 0;
    KeyCounts counts;
    uint32_t error = 0;
    uint32_t name_at = 0;
    uint16_t name_bytes = 0;
    uint16_t server = 0;
    Databases databases;
    Recent recent;
  };

  KeyTable() { entries_.reserve(kMostKeys + 5); }

  // Forced inline, or GCC drops the call as having no effect.
  [[gnu::always_inline]] void prefetch_slot(uint64_t hash) const {
    __builtin_prefetch(&slots_[hash % kSlots]);
  }
  [[gnu::always_inline]] void prefetch_entry(uint64_t hash) const {
    const uint32_t slot = slots_[hash % kSlots];
    const Entry* entry =
        entries_.data() + (slot >> 16 == tag_of(hash) ? (slot & 0xffff) - 1 : entries_.size() + 4);
    __builtin_prefetch(entry);
    __builtin_prefetch(&entry->recent.bytes);
  }

  // Call before adding up to `keys` more.
  void make_room(size_t keys) {
    if (entries_.size() + keys > kMostKeys) keep_leaders(kKeptByAccesses, kKeptByBytes);
  }

  Entry& find_or_add(uint64_t hash, uint16_t server, std::string_view name) {
    uint32_t& slot = slots_[slot_of(hash)];
    if (slot != 0) return entries_[(slot & 0xffff) - 1];
    Entry& entry = entries_.emplace_back();
    entry.hash = hash;
    entry.error = floors_[server];
    entry.name_at = names_.add(name);
    entry.name_bytes = static_cast<uint16_t>(name.size());
    entry.server = server;
    slot = tag_of(hash) << 16 | static_cast<uint32_t>(entries_.size());
    return entry;
  }

  const Entry* find(uint64_t hash) const {
    const uint32_t slot = slots_[slot_of(hash)];
    return slot == 0 ? nullptr : &entries_[(slot & 0xffff) - 1];
  }

  std::span<const Entry> entries() const { return entries_; }
  std::string_view name(const Entry& entry) const { return names_.at(entry.name_at, entry.name_bytes); }
  const std::vector<uint32_t>& floors() const { return floors_; }
  bool has_dropped() const { return has_dropped_; }

  void keep_leaders(size_t by_accesses, size_t by_bytes);
  void clear();

 private:
  static constexpr size_t kSlots = 1 << 17;
  static constexpr size_t kKeptByAccesses = 12 << 10;
  static constexpr size_t kKeptByBytes = 4 << 10;

  static uint32_t tag_of(uint64_t hash) { return static_cast<uint32_t>(hash >> 48) | 1; }

  size_t slot_of(uint64_t hash) const {
    size_t index = hash % kSlots;
    for (; slots_[index] != 0; index = (index + 1) % kSlots) {
      if (slots_[index] >> 16 == tag_of(hash) && entries_[(slots_[index] & 0xffff) - 1].hash == hash) break;
    }
    return index;
  }

  std::vector<uint32_t> slots_ = std::vector<uint32_t>(kSlots);  // A tag, and an entry's index plus one.
  std::vector<Entry> entries_;
  NameArena names_;
  std::vector<uint32_t> floors_ = std::vector<uint32_t>(Batch::kMostServers);
  bool has_dropped_ = false;
};

}  // namespace keyheat
