// A key is followed from the tick in which it passes a gate, and kept for as long as its peak leads.
#include "detect/timeline.h"

#include <numeric>

namespace keyheat {
namespace {

constexpr auto kSpan = static_cast<int64_t>(Timeline::kColumns);
constexpr PerMeasure<size_t> kKept{{144, 80, 32}};  // Leaders that stay when the table is full.
constexpr PerMeasure<size_t> kShown{{64, 32, 16}};
// New keys in a second, above which a floor doubles and below which it halves.
constexpr size_t kManyPasses = 64;
constexpr size_t kFewPasses = 16;

}  // namespace

template <typename Visit>
void Timeline::visit_cells(Visit visit) {
  visit(dropped_);
  for (auto& [label, server] : servers_) visit(server.cells);
  for (auto& [hash, key] : keys_.all()) std::ranges::for_each(key.cells, visit);
}

double Timeline::LastSecond::add(Nanos time, double amount) {
  for (int64_t gone = std::max(tick, time / kTick - kTicksPerSecond) + 1; gone <= time / kTick; ++gone)
    amounts[gone % kTicksPerSecond] = 0;
  tick = std::max(tick, time / kTick);
  amounts[tick % kTicksPerSecond] += amount;
  return std::accumulate(amounts.begin(), amounts.end(), 0.0);
}

// A live column is one second.
void Timeline::add(double& cell, LastSecond& last_second, Nanos time, double amount) const {
  if (amount > 0) cell = is_live_ ? cell + amount : std::max(cell, last_second.add(time, amount));
}

void Timeline::forget_flushed_sizes(const Batch& batch, const Merged& merged) {
  for (const Batch::KeyEvent& event : batch.events) {
    const Server* server =
        event.key == Batch::kNoKey ? merged.servers[batch.clients[event.client].server] : nullptr;
    if (server == nullptr) continue;
    for (auto& [hash, key] : keys_.all()) {
      if (key.server == server->label()) key.bytes = key.elements = 0;
    }
    return;
  }
}

// Returns the column of `time`.
int64_t Timeline::advance_to(Nanos time) {
  if (origin_ == 0) origin_ = time / step_ * step_;
  while (!is_live_ && (time - origin_) / step_ >= kSpan) {
    visit_cells([&](Cells& cells) {
      const auto joined = [&](double a, double b) { return &cells == &dropped_ ? a + b : std::max(a, b); };
      for (size_t cell = 0; cell < kColumns; ++cell)
        cells[cell] = 2 * cell < kColumns ? joined(cells[2 * cell], cells[2 * cell + 1]) : 0;
    });
    for (auto& [hash, key] : keys_.all()) key.known_from /= 2;
    all_followed_from_ = (all_followed_from_ + 1) / 2;
    step_ *= 2;
    latest_ /= 2;
  }
  const int64_t column = std::max<int64_t>((time - origin_) / step_, 0);
  if (is_live_ && column > latest_) {
    visit_cells([&](Cells& cells) {
      for (int64_t fresh = std::max(latest_, column - kSpan) + 1; fresh <= column; ++fresh)
        cells[fresh % kSpan] = 0;
    });
    keys_.erase_if([&](uint64_t /*hash*/, const Key& key) { return column - key.last_column >= kSpan; });
    std::erase_if(servers_, [&](const auto& entry) { return column - entry.second.last_column >= kSpan; });
  }
  latest_ = std::max(latest_, column);
  if (time / kSecond > second_) {
    second_ = time / kSecond;
    end_second();
  }
  return std::max(column, latest_ - kSpan + 1);
}

void Timeline::end_second() {
  for (auto& [hash, key] : keys_.all()) {
    key.this_second = {};
    if (is_live_) key.peak.add(key.peak, -1.0 / 32);
  }
  for (const MeasureInfo& measure : kMeasures) {
    if (std::exchange(passed_[measure], 0) < kFewPasses)
      gate_.floors[measure] = std::max(gate_.floors[measure] / 2, 1.0F);
  }
}

void Timeline::on_batch(const Batch& batch, const Merged& merged) {
  if (batch.base == 0 || (batch.servers.empty() && batch.health.dropped() == 0)) return;
  const int64_t column = advance_to(batch.base);
  const auto cell = static_cast<size_t>(column % kSpan);
  dropped_[cell] += static_cast<double>(batch.health.dropped());
  for (const Batch::CommandRow& row : batch.commands) {
    if (merged.servers[row.server] == nullptr) continue;
    ServerCells& server = servers_[merged.servers[row.server]->label()];
    add(server.cells[cell], server.last_second, batch.base,
        static_cast<double>(row.counts.calls) * batch.weight);
    server.last_column = column;
  }
  const auto passes = [&](size_t row) { return gate_.admits(merged.keys[row].in_tick); };
  const std::span<const uint16_t> rows = keys_.candidates(batch, passes);
  for (const size_t index : rows) {
    if (const Key* key = keys_.find(batch.keys[index].hash)) {
      for (const Cells& cells : key->cells) prefetch(&cells[cell]);
    }
  }
  for (const size_t index : rows) {
    const Batch::KeyRow& row = batch.keys[index];
    Key* known = keys_.find(row.hash);
    if (known == nullptr && (!passes(index) || merged.servers[row.server] == nullptr)) continue;
    Key& key = known != nullptr ? *known : follow(batch, index, merged, cell);
    const Load load = batch.load(index);
    for (const MeasureInfo& measure : kMeasures) {
      add(key.cells[measure][cell], key.last_second[measure], batch.base, load[measure]);
      key.peak[measure] = std::max(key.peak[measure], key.this_second[measure] += load[measure]);
    }
    if (row.replaced_at != Batch::kNever) key.bytes = key.elements = 0;
    key.bytes = std::max(key.bytes, row.max_bytes);
    key.elements = std::max(key.elements, row.max_elements);
    key.last_column = column;
  }
  if (gate_.floors[Measure::kAccesses] > 1) all_followed_from_ = column + 1;
  if (batch.has_flush) forget_flushed_sizes(batch, merged);
}

Timeline::Key& Timeline::follow(const Batch& batch, size_t row, const Merged& merged, size_t cell) {
  for (const MeasureInfo& measure : kMeasures)
    passed_[measure] += gate_.admits(merged.keys[row].in_tick, measure) ? 1 : 0;
  if (keys_.all().size() == kMaxKeys) make_room();
  Key& key = keys_.add(batch.keys[row].hash);
  key.server = merged.servers[batch.keys[row].server]->label();
  key.name = batch.name(batch.keys[row]);
  key.this_second = merged.load_before(batch, row);
  for (const MeasureInfo& measure : kMeasures)
    add(key.cells[measure][cell], key.last_second[measure], batch.base, key.this_second[measure]);
  key.known_from = std::min(all_followed_from_, latest_);
  return key;
}

void Timeline::make_room() {
  all_followed_from_ = latest_ + 1;
  const std::vector<uint64_t> kept = leaders(kKept);
  keys_.erase_if([&](uint64_t hash, const Key& /*key*/) { return !std::ranges::binary_search(kept, hash); });
  for (const MeasureInfo& measure : kMeasures) {
    if (passed_[measure] < kManyPasses) continue;
    gate_.floors[measure] *= 2;
    passed_[measure] = kFewPasses;
  }
}

// Their hashes, in order.
std::vector<uint64_t> Timeline::leaders(const PerMeasure<size_t>& quotas) const {
  std::vector<uint64_t> hashes;
  for (const MeasureInfo& measure : kMeasures) {
    std::vector<std::tuple<double, std::string_view, uint64_t>> ranked;
    for (const auto& [hash, key] : keys_.all()) {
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
  const auto series = [&](const Cells& cells, int64_t known_from = 0) {
    Series counts;
    for (int64_t column = first; column < end; ++column)
      counts.push_back(column < known_from ? kUnknown : cells[column % kSpan]);
    return counts;
  };
  Snapshot snapshot{.from = origin_ + first * step_, .step = step_, .dropped = series(dropped_)};
  for (const auto& [label, server] : servers_) snapshot.commands[label] = series(server.cells);
  std::vector<uint64_t> hashes = leaders(kShown);
  for (const uint64_t hash : wanted) {
    if (keys_.all().contains(hash) && std::ranges::find(hashes, hash) == hashes.end()) hashes.push_back(hash);
  }
  for (const uint64_t hash : hashes) {
    const Key& key = keys_.all().at(hash);
    Snapshot::Key& shown = snapshot.keys.emplace_back(
        Snapshot::Key{key.server,
                      aggregates.keys().find(hash).value_or(KeySummary{key.name, hash}),
                      {},
                      key.bytes,
                      key.elements});
    for (const MeasureInfo& measure : kMeasures)
      shown.series[measure] = series(key.cells[measure], key.known_from);
  }
  return snapshot;
}

}  // namespace keyheat
