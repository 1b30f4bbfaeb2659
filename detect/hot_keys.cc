// A key below the floors in every tick stays far below each threshold, so it needs no tracker.
#include "detect/hot_keys.h"

#include "detect/similar_events.h"
#include "detect/worst.h"

namespace keyheat {
namespace {

constexpr Nanos kKeptQuiet = 2 * kSecond;
constexpr Nanos kBriefBatch = 50 * kMillisecond;

Recent load_of(const Batch::KeyRow& row, uint32_t weight) {
  return {.accesses = row.accesses * weight,
          .misses = row.misses * weight,
          .bytes = saturated((row.bytes_in + row.bytes_out) * weight)};
}

}  // namespace

HotKeys::Floors HotKeys::floors_of(const ServerWatch& watch, uint32_t weight) const {
  const Thresholds& limits = watch.rules->thresholds;
  // A server that crowds the trackers must show more for each new one.
  const size_t own = trackers_of_[watch.server->index()];
  const double strictness = own < kMaxTrackers / 4 ? 1 : 5;
  const auto floor = [&](double threshold, double parts) {
    const double least = threshold * sample_ < 100 ? 1 : 2;
    return std::clamp(threshold * sample_ * strictness / parts, least, double{UINT32_MAX});
  };
  const double accesses = std::min(floor(limits.qps, 200), floor(watch.least_hot_rate(sample_), 50));
  // One sampled access is no sign of load.
  const auto events = [&](double least) { return std::max(static_cast<uint32_t>(least), 2 * weight - 1); };
  return {events(accesses), events(floor(limits.misses_per_second, 200)),
          static_cast<uint64_t>(floor(limits.bytes_per_second, 50))};
}

// Returns whether any server in the batch has rules.
bool HotKeys::count_rules(const Batch& batch, const Merged& merged, Health& health) {
  const auto has_rules = [&](const Server* server) {
    return server != nullptr && !watches_[server->index()].rules->rules.empty();
  };
  if (std::ranges::none_of(merged.servers, has_rules)) return false;
  near_rule_.assign(batch.keys.size(), false);
  rules_.clear();
  for (const Batch::KeyRow& row : batch.keys) {
    const Server* server = merged.servers[row.server];
    rules_.push_back(server == nullptr ? nullptr
                                       : watches_[server->index()].rules->rule_for(batch.name(row)));
  }
  counters_.make_room(batch.keys.size(), batch.base, health);
  for (const Batch::KeyEvent& event : batch.events) {
    const Rule* rule = event.op == Op::kNone ? nullptr : rules_[event.key];
    if (rule == nullptr) continue;
    RuleCounters::Counter& counter = counters_.counter(batch.keys[event.key].hash, *rule);
    const SlidingSum::Bucket bucket = bucket_of(batch.time(event.time), counter.bucket_length);
    counter.sum.add(bucket, batch.weight);
    if (near_rule_[event.key] || static_cast<double>(counter.sum.total()) < rule->count * sample_ / 2)
      continue;
    near_rule_[event.key] = static_cast<double>(counter.sum.total()) >= rule->count * sample_ ||
                            static_cast<double>(counter.sum.sum(bucket)) >= rule->count * sample_ / 2;
  }
  return true;
}

void HotKeys::observe(const Batch& batch, const Merged& merged, Health& health) {
  const bool has_rules = count_rules(batch, merged, health);
  floors_.clear();
  for (const Server* server : merged.servers)
    floors_.push_back(server == nullptr ? Floors{} : floors_of(watches_[server->index()], batch.weight));
  const auto earns = [&, weight = batch.weight](size_t index) {
    const Batch::KeyRow& row = batch.keys[index];
    const Recent& before = merged.before[index];
    const Floors& floors = floors_[row.server];
    return before.accesses + row.accesses * weight >= floors.accesses ||
           before.misses + row.misses * weight >= floors.misses ||
           before.bytes + (row.bytes_in + row.bytes_out) * weight >= floors.bytes ||
           (has_rules && near_rule_[index]);
  };
  watched_.assign(batch.keys.size() + 1, nullptr);
  const bool is_brief = batch.time(batch.latest) - batch.time(batch.earliest) <= kBriefBatch;
  const auto may_need_tracker = [&](size_t index) {
    return tracked_.may_have(batch.keys[index].hash) || earns(index);
  };
  bool replays = false;
  const std::span<const uint16_t> rows = selection_.of(batch.keys.size(), may_need_tracker);
  for (const size_t index : rows) {
    const auto found = trackers_.find(batch.keys[index].hash);
    if (found != trackers_.end()) (watched_[index] = found->second.get())->prefetch_counts();
  }
  for (const size_t index : rows) {
    const Batch::KeyRow& row = batch.keys[index];
    if (merged.servers[row.server] == nullptr) continue;
    Tracker* tracker = std::exchange(watched_[index], nullptr);
    if (tracker == nullptr && earns(index)) tracker = admit(batch, index, merged, health);
    if (tracker == nullptr) continue;
    tracker->note_weight(batch);
    if (earns(index)) tracker->keep_until(batch.base + kKeptQuiet);
    const Recent load = load_of(row, batch.weight);
    if (!tracker->reconsider_detail(load, watches_[tracker->server()], sample_,
                                    has_rules && near_rule_[index]) &&
        is_brief) {
      tracker->add_at_once(batch.time(batch.earliest), load);
    } else {
      watched_[index] = tracker;
      replays = true;
    }
  }
  if (!replays) return;
  const auto is_watched = [&, none = batch.keys.size()](size_t index) {
    return watched_[std::min<size_t>(batch.events[index].key, none)] != nullptr;
  };
  visit_similar_events(batch, selection_.of(batch.events.size(), is_watched),
                       [&](const Batch::KeyEvent& event, uint32_t count) {
                         watched_[event.key]->add(batch, event, count * batch.weight);
                       });
}

Tracker* HotKeys::admit(const Batch& batch, size_t row, const Merged& merged, Health& health) {
  const Batch::KeyRow& key = batch.keys[row];
  const ServerWatch& watch = watches_[merged.servers[key.server]->index()];
  if (watch.rules->ignores(batch.name(key))) return nullptr;
  // The last quarter is for servers that have few, and for keys that are plainly hot.
  const size_t own = trackers_of_[watch.server->index()];
  const Thresholds& limits = watch.rules->thresholds;
  const Recent& before = merged.before[row];
  const Recent more = load_of(key, batch.weight);
  const double load = std::max({(before.accesses + more.accesses) / limits.qps,
                                (before.misses + more.misses) / limits.misses_per_second,
                                (static_cast<double>(before.bytes) + more.bytes) / limits.bytes_per_second});
  const bool favoured = own < kMaxTrackers / 64 || load >= sample_ / 10;
  if (trackers_.size() >= (favoured ? kMaxTrackers : kMaxTrackers * 3 / 4)) {
    ++health[Stat::kTrackerLimit];
    return nullptr;
  }
  ++trackers_of_[watch.server->index()];
  tracked_.add(key.hash);
  Tracker& tracker =
      *(trackers_[key.hash] = std::make_unique<Tracker>(batch.name(key), key.hash, watch, batch.base));
  tracker.add_at_once(batch.base, before);
  return &tracker;
}

void HotKeys::forget(Trackers::iterator entry) {
  --trackers_of_[entry->second->server()];
  tracked_.remove(entry->first);
  trackers_.erase(entry);
}

void HotKeys::judge(const Judging& judging) {
  for (auto entry = trackers_.begin(); entry != trackers_.end();) {
    Tracker& tracker = *entry->second;
    tracker.judge(judging, watches_[tracker.server()], counters_) ? void(++entry) : forget(entry++);
  }
  if (judging.now % kSecond == 0) counters_.forget_old(judging.now);
}

void HotKeys::apply_rules(const Judging& judging) {
  for (auto entry = trackers_.begin(); entry != trackers_.end();) {
    Tracker& tracker = *entry->second;
    tracker.apply_rules(judging, watches_[tracker.server()]) ? void(++entry) : forget(entry++);
  }
}

size_t HotKeys::list(std::vector<Finding>& findings) const {
  using Item = std::pair<const Finding*, const Tracker*>;
  std::vector<Ranked<Item>> all;
  for (const auto& entry : trackers_) {
    const Tracker& tracker = *entry.second;
    tracker.visit_findings(
        [&](const Finding& finding) { all.push_back({{&finding, &tracker}, tracker.server()}); });
  }
  const size_t cut =
      keep_worst(all, [](const Item& a, const Item& b) { return is_worse(*a.first, *b.first); });
  for (const auto& [item, server, place] : all)
    findings.push_back(item.second->completed(*item.first, watches_[server]));
  return cut;
}

}  // namespace keyheat
