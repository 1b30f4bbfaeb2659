// Follows sizes through writes, deletes, renames and flushes. Batches from different workers are not in order
// of time, so an observation that is older than what is known is dropped.
#include "detect/big_keys.h"

#include "core/saturate.h"
#include "tables/cutoffs.h"

namespace keyheat {
namespace {

using Change = SizeObservation::Change;

constexpr size_t kHistoryPoints = 8;
constexpr double kLeastExcess = 1e-9;  // Keeps a growing key whose size is not known yet.

bool may_be_same(Database a, Database b) { return a == b || a == kUnknownDatabase || b == kUnknownDatabase; }

std::string_view cause_of(Change change) {
  if (change == Change::kDeleted) return "deleted";
  if (change == Change::kUnknownWrite) return "modified";
  return change == Change::kReplaced ? "overwritten" : "shrunk";
}

// Keeps the first point, and then the latest few, about a second apart.
void add_size_point(std::vector<Finding::Point>& history, Finding::Point point) {
  if (!history.empty() && history.back().value == point.value) return;
  if (history.size() > 1 && history.back().time - history[history.size() - 2].time < kSecond)
    history.pop_back();
  if (history.size() == kHistoryPoints) history.erase(history.begin() + 1);
  history.push_back(point);
}

}  // namespace

void BigKeys::on_batch(const Batch& batch, const Merged& merged) {
  // A sum of writes holds only while none is missed.
  if (batch.health.may_hide_writes()) growing_.clear();
  const bool sums_writes = batch.has_additions && may_sum_writes(batch);
  if (!select_rows(batch, merged) && !sums_writes && !batch.has_flush && !renamed_) return;
  for (const Batch::KeyEvent& event : batch.events) {
    if (event.key == Batch::kNoKey) [[unlikely]] {
      const Server* server = merged.servers[batch.clients[event.client].server];
      if (server != nullptr) flush(server->index(), event.database, batch.time(event.time));
    } else if (is_replayed_[event.key] || renamed_ || (sums_writes && event.observation.adds()))
        [[unlikely]] {
      is_replayed_[event.key] = true;
      apply(batch, event, merged);
    }
  }
}

// Marks the keys that are known here or may be big. Returns whether there is any.
bool BigKeys::select_rows(const Batch& batch, const Merged& merged) {
  floors_.clear();
  for (const Server* server : merged.servers) {
    const Thresholds limits = server == nullptr ? Thresholds{} : servers_[server->index()].thresholds();
    floors_.push_back(
        {saturated(std::min(limits.string_bytes, limits.total_bytes)), saturated(limits.elements)});
  }
  is_replayed_.assign(batch.keys.size(), false);
  bool has_any = false;
  const bool has_others = counted_ > 0 || !growing_.empty();
  for (const Batch::KeyRow& row : batch.keys) {
    const bool may_be_big =
        row.max_bytes > floors_[row.server].bytes || row.max_elements > floors_[row.server].elements;
    if (!may_be_big && !filter_.may_have(row.hash) && !has_others) [[likely]] {
      continue;
    }
    const Server* server = merged.servers[row.server];
    if (server == nullptr) continue;
    if (may_be_big || (filter_.may_have(row.hash) && keys_.contains(row.hash)) ||
        growing_.find(row.hash) != nullptr ||
        (counted_ > 0 && by_server_[server->index()].counted.contains(row.hash)))
      is_replayed_[static_cast<size_t>(&row - batch.keys.begin())] = has_any = true;
  }
  return has_any;
}

void BigKeys::apply(const Batch& batch, const Batch::KeyEvent& event, const Merged& merged) {
  const Batch::KeyRow& row = batch.keys[event.key];
  std::optional<Key> key = std::exchange(renamed_, std::nullopt);
  if (merged.servers[row.server] == nullptr) return;
  const uint16_t server = merged.servers[row.server]->index();
  const Nanos time = batch.time(event.time) - (event.seconds - 1) * kSecond;
  const bool is_rename = event.observation.change == Change::kRenamedTo;

  if (const auto entry = filter_.may_have(row.hash) ? keys_.find(row.hash) : keys_.end();
      entry != keys_.end()) {
    // Another database has a key of the same name.
    if (!may_be_same(entry->second.database, event.database)) return;
    if (!is_rename && !entry->second.known.has_expired(time)) {
      entry->second.add_use(batch, event);
      return apply_to_tracked(entry, event, time);
    }
    remove(entry, is_rename ? "overwritten" : "expired");
  }

  const ServerKeys& own = by_server_[server];
  // Another worker may already have delivered a later overwrite or flush.
  if (time < merged.keys[event.key].replaced_before ||
      (time < own.flushed_at && may_be_same(own.flushed, event.database)))
    return;
  const std::optional<KnownSize> known = apply_to_untracked(batch, event, server, time);
  if (known) {
    key = Key{
        .server = server, .database = event.database, .measured_at = time, .seen_at = time, .known = *known};
    if (event.observation.is_exact_size()) key->exact_at = time;
    key->add_use(batch, event);
  } else if (!is_rename || !key || key->server != server) {
    return;
  }
  key->name = batch.name(row);
  key->open = {};
  if (const auto entry = admit(row.hash, *std::move(key)); entry != keys_.end()) review(entry, "", time);
}

void BigKeys::apply_to_tracked(Keys::iterator entry, const Batch::KeyEvent& event, Nanos time) {
  Key& key = entry->second;
  const SizeObservation& observation = event.observation;
  key.seen_at = std::max(key.seen_at, time);
  // A removal may have run after a measurement that was requested later, and is safe to count twice.
  if (!observation.is_informative() || (time < key.exact_at && observation.change != Change::kRemoved))
    return;
  if (observation.change == Change::kRenamedFrom) {
    renamed_ = key;
    return remove(entry, "renamed");
  }
  if (observation.is_size()) key.measured_at = std::max(key.measured_at, time);
  if (observation.is_exact_size()) key.exact_at = time;
  if (event.database != kUnknownDatabase) key.database = event.database;
  key.known.apply(observation, time);
  review(entry, cause_of(observation.change), time);
}

// Returns the key's size if it is now big.
std::optional<KnownSize> BigKeys::apply_to_untracked(const Batch& batch, const Batch::KeyEvent& event,
                                                     uint16_t server, Nanos time) {
  const uint64_t hash = batch.keys[event.key].hash;
  const SizeObservation& observation = event.observation;
  if (counted_ > 0 &&
      (observation.replaces() || (observation.change == Change::kSeen && observation.exact_bytes)))
    uncount(hash, server);
  GrowingKeys::Entry* entry = growing_.find(hash);
  if (entry == nullptr && observation.adds() && may_sum_writes(batch)) entry = &growing_.add(hash);
  if (entry != nullptr && !may_be_same(entry->database, event.database)) entry = nullptr;

  KnownSize alone;
  KnownSize& known = entry != nullptr ? entry->known : alone;
  // Its first known expiry may be that of a new key, if the one that was summed has expired unseen.
  const bool is_first_expiry =
      observation.expiry == SizeObservation::Expiry::kSet && known.expiry() != observation.expiry;
  if (is_first_expiry && !known.size().exact_elements) known = {};
  known.apply(observation, time);
  const double over = known.excess(servers_[server].thresholds());
  if (entry != nullptr) {
    if (event.database != kUnknownDatabase) entry->database = event.database;
    growing_.update(*entry, over > 1 || observation.replaces() ? 0 : std::max(over, kLeastExcess));
  }
  return over > 1 ? std::optional(known) : std::nullopt;
}

// Tracks a big key, or only counts it if the table is full of bigger ones.
BigKeys::Keys::iterator BigKeys::admit(uint64_t hash, Key&& key) {
  if (servers_[key.server].rules->ignores(key.name)) return keys_.end();
  ServerKeys& own = by_server_[key.server];
  if (keys_.size() >= kMaxTracked && excess(key) > own.min_excess) make_room();
  if (excess(key) <= own.min_excess) {
    count(hash, key.server);
    return keys_.end();
  }
  uncount(hash, key.server);
  own.tracked.insert(hash);
  own.is_unchanged = false;
  filter_.add(hash);
  return keys_.emplace(hash, std::move(key)).first;
}

void BigKeys::count(uint64_t hash, uint16_t server) {
  if (counted_ < kMaxCounted && by_server_[server].counted.insert(hash).second) ++counted_;
}

// Starts, extends and ends the key's findings, and forgets a key that has none left.
void BigKeys::review(Keys::iterator entry, std::string_view cause, Nanos time) {
  Key& key = entry->second;
  const Thresholds& limits = servers_[key.server].thresholds();
  std::optional<double> size;  // By the last reason that is over.
  for (size_t index = 0; const ReasonInfo& reason : kBigReasons) {
    std::optional<OpenFinding>& open = key.open[index++];
    if (key.known.excess(reason, limits) <= 1) {
      end(entry->first, key, open, cause);
      continue;
    }
    if (!open) {
      open = {{.reason = reason.id, .lower_bound = true, .first_seen = time}};
      queue_announcement(entry->first, key.server);
    }
    open->known = key.known;
    Episode& episode = open->episode;
    size = key.known.value(reason);
    if (*size > episode.value) episode.lower_bound = true;
    if (*size >= episode.value && key.known.is_exact(reason)) episode.lower_bound = false;
    episode.threshold = limits.*reason.threshold;
    episode.value = std::max(episode.value, *size);
  }
  size ? add_size_point(key.history, {time, *size}) : remove(entry, cause);
}

void BigKeys::remove(Keys::iterator entry, std::string_view cause) {
  for (std::optional<OpenFinding>& open : entry->second.open) end(entry->first, entry->second, open, cause);
  by_server_[entry->second.server].tracked.erase(entry->first);
  filter_.remove(entry->first);
  keys_.erase(entry);
}

// An unknown database stands for all.
void BigKeys::flush(uint16_t server, Database database, Nanos time) {
  ServerKeys& own = by_server_[server];
  own.flushed_at = time;
  own.min_excess = 1;
  forget_counted(own);
  growing_.clear();
  if (std::exchange(own.flushed, database) == database && own.is_unchanged) return;
  own.is_unchanged = true;
  for (const uint64_t hash : std::vector(own.tracked.begin(), own.tracked.end())) {
    const auto entry = keys_.find(hash);
    if (!may_be_same(entry->second.database, database)) continue;
    entry->second.exact_at <= time ? remove(entry, "flushed") : void(own.is_unchanged = false);
  }
}

void BigKeys::forget_server(uint16_t server) {
  ServerKeys& own = by_server_[server];
  while (!own.tracked.empty()) remove(keys_.find(*own.tracked.begin()), "aged");
  forget_counted(own);
  own = {};
}

// Keeps the biggest three quarters, with a quota for each server.
void BigKeys::make_room() {
  const auto rank = [&](const Key& key) { return static_cast<uint64_t>(std::min(excess(key) * 16, 1e18)); };
  Cutoffs cutoffs;
  for (const auto& [hash, key] : keys_) cutoffs.count(key.server, rank(key));
  cutoffs.settle(kMaxTracked * 3 / 4);
  for (auto next = keys_.begin(); next != keys_.end();) {
    const auto entry = next++;
    const Key& key = entry->second;
    if (cutoffs.takes(key.server, rank(key))) continue;
    by_server_[key.server].min_excess = std::max(by_server_[key.server].min_excess, excess(key));
    count(entry->first, key.server);
    remove(entry, "displaced");
  }
}

void BigKeys::on_tick(const Tick& tick) {
  now_ = tick.now;
  announce();
  if (keys_.size() < kMaxTracked / 2 && tick.crosses(kSecond)) {
    for (ServerKeys& server : by_server_) server.min_excess = 1;
  }
  // A file's report keeps the big keys of all its span.
  if (!log_.is_live() || !tick.crosses(60 * kSecond)) return;
  for (auto next = keys_.begin(); next != keys_.end();) {
    const auto entry = next++;
    Key& key = entry->second;
    key.attribution.fade(0.9);
    if (key.known.has_expired(now_) || now_ - key.measured_at > kMaxAge)
      remove(entry, key.known.has_expired(now_) ? "expired" : "aged");
  }
  if (!tick.crosses(kMaxAge)) return;
  for (ServerKeys& server : by_server_) forget_counted(server);
  growing_.clear();
}

void BigKeys::apply_rules() {
  for (auto entry = keys_.begin(); entry != keys_.end();) {
    const Key& key = entry->second;
    servers_[key.server].rules->ignores(key.name) ? remove(entry++, "rules") : review(entry++, "rules", now_);
  }
  for (ServerKeys& server : by_server_) {
    forget_counted(server);
    server.min_excess = 1;
  }
}

}  // namespace keyheat
