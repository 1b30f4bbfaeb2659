// The counts are those that the patterns keep anyway.
#include "detect/pattern_periods.h"

namespace keyheat {

void PatternPeriods::on_batch(const Batch& batch, const Merged& merged) {
  if (from_ == 0) from_ = batch.base;
  if (batch.health.dropped() > 0 || (batch.weight > 1 && !batch.commands.empty())) has_missed_traffic_ = true;
  if (!batch.has_scan()) return;
  for (const Batch::KeyEvent& event : batch.events) {
    const Batch::ClientRow& row = batch.clients[event.client];
    const Server* server = merged.servers[row.server];
    if (event.key == Batch::kNoKey || server == nullptr || !row.client.is_scan()) continue;
    if (scanned_.size() == Aggregates::kMaxPatternsInAll) return;
    Scanned& scanned = scanned_[{server->index(), merged.keys[event.key].pattern}];
    if (scanned.key.empty()) scanned.key = batch.name(batch.keys[event.key]);
    scanned.counts += {event.op != Op::kNone ? 1U : 0U, event.op == Op::kWrite ? 1U : 0U,
                       event.outcome == Outcome::kHit ? 1U : 0U, event.is_miss() ? 1U : 0U};
  }
}

void PatternPeriods::on_bucket_end(TimeBucket bucket, Nanos now) {
  if (bucket - first_bucket_ < kClosedBuckets) return;
  ended_ = open(now);
  first_bucket_ = bucket + 1;
  from_ = now;
  has_missed_traffic_ = false;
  scanned_.clear();
}

PatternPeriod PatternPeriods::open(Nanos now) const {
  std::map<std::pair<uint16_t, std::string>, KeyCounts> by_scan;
  for (const auto& [id, scanned] : scanned_) {
    if (const std::unique_ptr<Server>& server = aggregates_.servers()[id.first])
      by_scan[{id.first, server->patterns().pattern_of(scanned.key)}] += scanned.counts;
  }
  PatternPeriod period{from_ == 0 ? now : from_, now};
  for (const auto& server : aggregates_.servers()) {
    if (!server) continue;
    for (Patterns::Summary& summary : server->patterns().leaders(first_bucket_ + kClosedBuckets, SIZE_MAX)) {
      const auto scanned = by_scan.find({server->index(), summary.pattern});
      if (scanned != by_scan.end() && scanned->second.accesses >= summary.counts.accesses) continue;
      if (scanned != by_scan.end() && scanned->second.hits <= summary.counts.hits &&
          scanned->second.misses <= summary.counts.misses)
        summary.counts -= scanned->second;
      period.rows.push_back({server->label(), std::move(summary)});
    }
  }
  period.is_complete = !has_missed_traffic_ && period.rows.size() <= PatternPeriod::kMaxRows;
  std::ranges::sort(period.rows, std::greater(), [](const auto& row) { return row.summary.counts.accesses; });
  period.rows.resize(std::min(period.rows.size(), PatternPeriod::kMaxRows));
  return period;
}

}  // namespace keyheat
