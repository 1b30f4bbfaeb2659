// The keys of the open time bucket, in fixed memory.
//
// When it is full it drops its lesser keys. Each server's `floor` is then the most accesses that an absent
// key may have had, and a key that enters later carries that as its error, as in Space-Saving.
#pragma once

#include <bit>
#include <span>
#include <vector>

#include "core/huge_pages.h"
#include "core/prefetch.h"
#include "tables/batch.h"
#include "tables/patterns.h"

namespace keyheat {

// A key's weighted load in one tick.
using TickLoad = PerMeasure<float>;

class KeyTable {
 public:
  static constexpr size_t kMaxKeys = (1 << 16) - 1;

  struct Entry {
    uint64_t hash = 0;
    KeyCounts counts;
    uint32_t error = 0;
    uint32_t name_at = 0;
    uint16_t name_bytes = 0;
    uint16_t server = 0;
    Databases databases;
    Patterns::Memo pattern = 0;
    Nanos replaced_at = 0;  // When its value last was.
    uint32_t tick = 0;
    TickLoad in_tick;
  };

  KeyTable() { entries_.reserve(kMaxKeys); }

  [[gnu::always_inline]] void prefetch_group(uint64_t hash) const { prefetch(&groups_[hash % kGroups]); }
  // Whether the key is likely to be here. If so, its entry is fetched. It takes no branch.
  [[gnu::always_inline]] bool prefetch_entry(uint64_t hash) const {
    const Group& group = groups_[hash % kGroups];
    const uint64_t matches = group.matches(hash);
    prefetch(entries_.data() + group.entries[std::countr_zero(matches | 1ULL << 63) / 8], sizeof(Entry));
    return matches != 0;
  }

  // Call before adding up to `keys` more.
  void make_room(size_t keys) {
    if (entries_.size() + keys > kMaxKeys) keep_leaders(kKeptByAccesses, kKeptByBytes);
  }

  // `name` is in a NameArena.
  Entry& find_or_add(uint64_t hash, uint16_t server, std::string_view name) {
    if (const Entry* entry = find(hash)) return entries_[static_cast<size_t>(entry - entries_.data())];
    index(hash, entries_.size());
    Entry& entry = entries_.emplace_back();
    entry.hash = hash;
    entry.error = floors_[server];
    entry.name_at = names_.add_padded(name);
    entry.name_bytes = static_cast<uint16_t>(name.size());
    entry.server = server;
    return entry;
  }

  const Entry* find(uint64_t hash) const {
    for (size_t place = hash % kGroups;; place = (place + 1) % kGroups) {
      const Group& group = groups_[place];
      for (uint64_t matches = group.matches(hash); matches != 0; matches &= matches - 1) {
        const Entry& entry = entries_[group.entries[std::countr_zero(matches) / 8]];
        if (entry.hash == hash) return &entry;
      }
      if (!group.is_full()) return nullptr;
    }
  }

  std::span<const Entry> entries() const { return entries_; }
  std::string_view name(const Entry& entry) const { return names_.at(entry.name_at, entry.name_bytes); }
  const std::vector<uint32_t>& floors() const { return floors_; }
  bool has_dropped() const { return has_dropped_; }

  void keep_leaders(size_t by_accesses, size_t by_bytes);
  void clear();

 private:
  static constexpr size_t kGroups = 1 << 14;
  static constexpr size_t kKeptByAccesses = 12 << 10;
  static constexpr size_t kKeptByBytes = 4 << 10;

  struct alignas(32) Group {
    static constexpr uint64_t kOnes = 0x0101010101010101;
    static uint64_t tag_of(uint64_t hash) { return hash >> 56 | 1; }

    // The top bit of each byte that has this hash's tag, and perhaps of some after the first.
    uint64_t matches(uint64_t hash) const {
      const uint64_t differences = tags ^ (tag_of(hash) * kOnes);
      return (differences - kOnes) & ~differences & (kOnes << 7);
    }
    bool is_full() const { return used == entries.size(); }

    uint64_t tags = 0;
    std::array<uint16_t, 8> entries{};
    size_t used = 0;
  };

  void index(uint64_t hash, size_t entry) {
    size_t place = hash % kGroups;
    while (groups_[place].is_full()) place = (place + 1) % kGroups;
    Group& group = groups_[place];
    group.tags |= Group::tag_of(hash) << (8 * group.used);
    group.entries[group.used++] = static_cast<uint16_t>(entry);
  }

  std::vector<Group, HugePages<Group>> groups_{kGroups};
  std::vector<Entry, HugePages<Entry>> entries_;
  NameArena names_;
  std::vector<uint32_t> floors_ = std::vector<uint32_t>(Batch::kMaxServers);
  bool has_dropped_ = false;
};

}  // namespace keyheat
