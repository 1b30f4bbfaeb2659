// Adds a batch's events up by key. They wait and are looked up a group at a time, in short loops with no
// branch to mispredict, so that the cache misses overlap.
#pragma once

#include "core/key_name.h"
#include "core/prefetch.h"
#include "tables/batch.h"

namespace keyheat {

class KeyRows {
 public:
  static constexpr size_t kMaxPending = 128;

  KeyRows() { rows_.fill(Batch::kNoKey); }

  // A key's identity, where `seed` is its server's hash.
  static uint64_t hash_of(std::string_view name, uint64_t seed) {
    return NameWords::fit(name) ? NameWords(name).hash(seed) : hash_bytes(name, seed);
  }

  size_t room() const { return pending_.room(); }

  // `event` gets its key when it is folded. `seed` is the server's hash.
  void add(const Access& access, uint16_t server, uint64_t seed, Batch::KeyEvent& event) {
    const std::string_view name = access.key;
    char* const place = names_[pending_.size()].data();
    const uint64_t hash = hash_of(name, seed);
    if (NameWords::fit(name)) [[likely]] {
      NameWords(name).copy_to(place);
    } else {
      name.copy(place, name.size());
    }
    prefetch(&rows_[hash % kSlots]);
    pending_.push_back(
        {hash, &event, access.bytes_in, access.bytes_out, static_cast<uint16_t>(name.size()), server});
  }

  // The batch must have room for as many keys as are pending.
  void fold(Batch& batch);
  // Folds, and gets ready for another batch.
  void finish(Batch& batch);

 private:
  static constexpr size_t kSlots = 4 * Batch::kMaxKeys;

  struct Pending {
    uint64_t hash;
    Batch::KeyEvent* event;
    uint32_t bytes_in;
    uint32_t bytes_out;
    uint16_t name_bytes;
    uint16_t server;
  };

  void find_rows(Batch& batch);

  FixedRows<Pending, kMaxPending> pending_;
  // An odd number of cache lines each, which spreads their first lines over the cache.
  alignas(64) std::array<std::array<char, 320>, kMaxPending> names_{};
  static_assert(sizeof names_[0] >= kStoredNameBytes);
  std::array<uint16_t, kSlots> rows_{};  // Each holds a row's index, or kNoKey.
};

}  // namespace keyheat
