// Finding, making and adding to the rows.
#include "tables/key_rows.h"

namespace keyheat {

// Whether a key is new cannot be predicted. So each one starts a row, which is kept only if it is.
void KeyRows::find_rows(Batch& batch) {
  Batch::KeyRow* const keys = batch.keys.begin();
  size_t rows = batch.keys.size();
  const size_t known = rows;
  std::array<uint8_t, kMaxPending> firsts;  // NOLINT(*-member-init): each is set before it is read
  for (size_t index = 0; const Pending& pending : pending_) {
    const uint64_t hash = keys[rows].hash = pending.hash;
    size_t slot = hash % kSlots;
    while (keys[std::min<size_t>(rows_[slot], rows)].hash != hash) slot = (slot + 1) % kSlots;
    const size_t row = std::min<size_t>(rows_[slot], rows);
    pending.event->key = rows_[slot] = static_cast<uint16_t>(row);
    firsts[rows - known] = static_cast<uint8_t>(index++);
    rows += row == rows ? 1 : 0;
  }
  for (size_t row = known; row < rows; ++row) {
    const size_t index = firsts[row - known];
    const Pending& first = pending_[index];
    keys[row] = {.hash = first.hash,
                 .name_at = batch.names.add_padded({names_[index].data(), first.name_bytes}),
                 .name_bytes = first.name_bytes,
                 .server = first.server};
  }
  batch.keys.resize(rows);
}

[[gnu::flatten]] void KeyRows::fold(Batch& batch) {
  find_rows(batch);
  Batch::KeyRow* const keys = batch.keys.begin();
  unsigned additions = 0;
  unsigned outcomes = 0;
  for (const Pending& pending : pending_) {
    const Batch::KeyEvent& event = *pending.event;
    Batch::KeyRow& row = keys[event.key];
    row.accesses += event.op != Op::kNone ? 1 : 0;
    row.writes += event.op == Op::kWrite ? 1 : 0;
    row.hits += event.outcome == Outcome::kHit ? 1 : 0;
    row.misses += event.is_miss() ? 1 : 0;
    outcomes |= 1U << static_cast<unsigned>(event.outcome);
    row.bytes_in += pending.bytes_in;
    row.bytes_out += pending.bytes_out;
    row.databases.add(event.database);
    row.max_bytes = std::max(row.max_bytes, event.observation.bytes);
    row.max_elements = std::max(row.max_elements, event.observation.elements);
    additions |= event.observation.adds() ? 1U : 0U;
    const std::array replaced_at{Batch::kNever, event.time};  // A choice that takes no branch.
    row.replaced_at =
        std::max(row.replaced_at, replaced_at[static_cast<size_t>(event.observation.replaces()) &
                                              static_cast<size_t>(!event.is_miss())]);
  }
  batch.has_additions = batch.has_additions || additions != 0;
  batch.outcomes |= outcomes;
  pending_.clear();
}

void KeyRows::finish(Batch& batch) {
  fold(batch);
  if (!batch.keys.empty()) rows_.fill(Batch::kNoKey);
}

}  // namespace keyheat
