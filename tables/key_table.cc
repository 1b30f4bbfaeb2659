// Dropping the lesser keys.
#include "tables/key_table.h"

#include "core/saturate.h"
#include "tables/cutoffs.h"

namespace keyheat {

void KeyTable::keep_leaders(size_t by_accesses, size_t by_bytes) {
  Cutoffs accesses;
  Cutoffs bytes;
  for (const Entry& entry : entries_) {
    accesses.count(entry.server, entry.counts.accesses + entry.error);
    bytes.count(entry.server, entry.counts.bytes());
  }
  accesses.settle(by_accesses);
  bytes.settle(by_bytes);

  std::ranges::fill(groups_, Group{});
  names_.clear();
  uint32_t kept = 0;
  for (const Entry& entry : entries_) {
    const uint64_t most = entry.counts.accesses + entry.error;
    if (!accesses.takes(entry.server, most) && !bytes.takes(entry.server, entry.counts.bytes())) {
      floors_[entry.server] = std::max(floors_[entry.server], saturated(most));
      has_dropped_ = true;
      continue;
    }
    Entry& moved = entries_[kept] = entry;
    moved.name_at = names_.add(name(moved));
    index(moved.hash, kept++);
  }
  entries_.resize(kept);
}

void KeyTable::clear() {
  if (entries_.empty()) return;
  std::ranges::fill(groups_, Group{});
  std::ranges::fill(floors_, 0);
  entries_.clear();
  names_.clear();
  has_dropped_ = false;
}

}  // namespace keyheat
