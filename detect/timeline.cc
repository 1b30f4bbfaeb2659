// A key is followed from the tick in which it passes a gate, and kept for as long as its peak leads.
#include "detect/timeline.h"

namespace keyheat {
namespace {

constexpr auto kSpan = static_cast<int64_t>(Timeline::kColumns);
constexpr std::array<size_t, Timeline::kMeasures> kKept{144, 80, 32};
constexpr std::array<size_t, Timeline::kMeasures> kShown{64, 32, 16};
constexpr size_t kManyPasses = 64;
constexpr size_t kFewPasses = 16;

}  // namespace

template <typename Visit>
void Timeline::visit_cells(Visit visit) {
  visit(dropped_);
  for (auto& [label, server] : servers_) visit(server.cells);
  for (auto& [hash, key] : keys_) std::ranges::for_each(key.cells, visit);
}

template <typename Test>
void Timeline::forget_if(Test test) {
  absl::erase_if(keys_, [&](const auto& entry) {
    const bool goes = test(entry);
    if (goes) followed_.remove(entry.first);
    return goes;
  });
}

int64_t Timeline::advance_to(Nanos time) {
  if (origin_ == 0) origin_ = time / step_ * step_;
  while (!is_live_ && (time - origin_) / step_ >= kSpan) {
    visit_cells([](Cells& cells) {
      for (size_t cell = 0; cell < kColumns; ++cell)
        cells[cell] = 2 * cell < kColumns ? cells[2 * cell] + cells[2 * cell + 1] : 0;
    });
    step_ *= 2;
    latest_ /= 2;
  }
  const int64_t column = std::max<int64_t>((time - origin_) / step_, 0);
  if (is_live_ && column > latest_) {
    visit_cells([&](Cells& cells) {
      for (int64_t fresh = std::max(latest_, column - kSpan) + 1; fresh <= column; ++fresh)
        cells[fresh % kSpan] = 0;
    });
    const auto is_gone = [&](const auto& entry) { return column - entry.second.active_in >= kSpan; };
    forget_if(is_gone);
    std::erase_if(servers_, is_gone);
  }
  latest_ = std::max(latest_, column);
  if (time / kSecond > second_) {
    second_ = time / kSecond;
    end_second();
  }
  return std::max(column, latest_ - kSpan + 1);
}

void Timeline::end_second() {
  for (auto& [hash, key] : keys_) {
    key.this_second = {};
    if (!is_live_) continue;
    for (uint64_t& peak : key.peak) peak -= peak / 32;
  }
  for (Gate& gate : gates_) gate = {gate.passed < kFewPasses ? (gate.floor + 1) / 2 : gate.floor};
}

void Timeline::add(const Batch& batch, const Merged& merged) {
  if (batch.base == 0 || (batch.servers.empty() && batch.health.dropped() == 0)) return;
  const int64_t column = advance_to(batch.base);
  const auto cell = static_cast<size_t>(column % kSpan);
  dropped_[cell] += batch.health.dropped();
  for (const Batch::CommandRow& row : batch.commands) {
    if (merged.servers[row.server] == nullptr) continue;
    ServerCells& server = servers_[merged.servers[row.server]->label()];
    server.cells[cell] += row.counts.calls * batch.weight;
    server.active_in = column;
  }
  const auto by_accesses = [&, weight = batch.weight](size_t index) {
    return merged.before[index].accesses + batch.keys[index].accesses * weight >= gates_[kAccesses].floor;
  };
  const auto passes = [&, weight = batch.weight](size_t index) {
    const Batch::KeyRow& row = batch.keys[index];
    return by_accesses(index) ||
           merged.before[index].bytes + (row.bytes_in + row.bytes_out) * weight >= gates_[kBytes].floor;
  };
  const std::span<const uint16_t> rows = selection_.of(batch.keys.size(), [&](size_t index) {
    return followed_.may_have(batch.keys[index].hash) || passes(index);
  });
  for (const size_t index : rows) {
    const auto found = keys_.find(batch.keys[index].hash);
    if (found == keys_.end()) continue;
    for (const Cells& cells : found->second.cells) prefetch(&cells[cell]);
  }
  for (const size_t index : rows) {
    const Batch::KeyRow& row = batch.keys[index];
    const auto found = keys_.find(row.hash);
    const Server* server = merged.servers[row.server];
    if (found == keys_.end() && (!passes(index) || server == nullptr)) continue;
    if (found == keys_.end()) ++gates_[by_accesses(index) ? kAccesses : kBytes].passed;
    Key& key = found != keys_.end() ? found->second
                                    : follow(row.hash, batch.name(row), *server, merged.before[index], cell);
    const std::array<uint64_t, kMeasures> amounts{row.accesses, row.bytes_in + row.bytes_out, row.misses};
    for (size_t measure = 0; measure < kMeasures; ++measure) {
      const uint64_t amount = amounts[measure] * batch.weight;
      key.cells[measure][cell] += amount;
      key.peak[measure] = std::max(key.peak[measure], key.this_second[measure] += amount);
    }
    if (row.replaced_at != Batch::kNever) key.bytes = key.elements = 0;
    key.bytes = std::max(key.bytes, row.max_bytes);
    key.elements = std::max(key.elements, row.max_elements);
    key.active_in = column;
  }
}

Timeline::Key& Timeline::follow(uint64_t hash, std::string_view name, const Server& server,
                                const Recent& before, size_t cell) {
  if (keys_.size() == kMaxKeys) make_room();
  followed_.add(hash);
  Key& key = keys_[hash];
  key.server = server.label();
  key.name = name;
  key.this_second = {before.accesses, before.bytes, before.misses};
  for (size_t measure = 0; measure < kMeasures; ++measure)
    key.cells[measure][cell] = key.this_second[measure];
  return key;
}

void Timeline::make_room() {
  const std::vector<uint64_t> kept = leaders(kKept);
  forget_if([&](const auto& entry) { return !std::ranges::binary_search(kept, entry.first); });
  for (Gate& gate : gates_) {
    if (gate.passed >= kManyPasses) gate = {gate.floor * 2, kFewPasses};
  }
}

// Their hashes, in order.
std::vector<uint64_t> Timeline::leaders(const Quotas& quotas) const {
  std::vector<uint64_t> hashes;
  for (size_t measure = 0; measure < kMeasures; ++measure) {
    std::vector<std::tuple<uint64_t, std::string_view, uint64_t>> ranked;
    for (const auto& [hash, key] : keys_) {
      if (key.peak[measure] > 0) ranked.emplace_back(key.peak[measure], key.name, hash);
    }
    const auto last = ranked.begin() + static_cast<ptrdiff_t>(std::min(quotas[measure], ranked.size()));
    std::nth_element(ranked.begin(), last, ranked.end(), std::greater());
    std::for_each(ranked.begin(), last, [&](const auto& leader) { hashes.push_back(std::get<2>(leader)); });
  }
  std::ranges::sort(hashes);
  hashes.erase(std::unique(hashes.begin(), hashes.end()), hashes.end());
  return hashes;
}

void Timeline::on_tick(Nanos now) {
  if (is_live_) advance_to(complete_until_ = now);
}

Timeline::Snapshot Timeline::snapshot(const Aggregates& aggregates, std::span<const uint64_t> wanted) const {
  const int64_t first = std::max<int64_t>(latest_ - kSpan + 1, 0);
  const int64_t end = is_live_ ? (complete_until_ - origin_) / step_ : latest_ + (origin_ == 0 ? 0 : 1);
  const auto series = [&](const Cells& cells) {
    Series counts;
    for (int64_t column = first; column < end; ++column) counts.push_back(cells[column % kSpan]);
    return counts;
  };
  Snapshot snapshot{.from = origin_ + first * step_, .step = step_, .dropped = series(dropped_)};
  for (const auto& [label, server] : servers_) snapshot.commands[label] = series(server.cells);
  std::vector<uint64_t> hashes = leaders(kShown);
  for (const uint64_t hash : wanted) {
    if (keys_.contains(hash) && std::ranges::find(hashes, hash) == hashes.end()) hashes.push_back(hash);
  }
  for (const uint64_t hash : hashes) {
    const Key& key = keys_.at(hash);
    snapshot.keys.push_back(
        {key.server,
         aggregates.keys().find(hash).value_or(KeySummary{key.name, hash}),
         {series(key.cells[kAccesses]), series(key.cells[kBytes]), series(key.cells[kMisses])},
         key.bytes,
         key.elements});
  }
  return snapshot;
}

}  // namespace keyheat
