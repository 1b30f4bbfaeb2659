// Follows sizes through writes, deletes, renames and flushes. Workers' observations are ordered by packet
// time.
#include "detect/big_keys.h"

#include "core/saturate.h"
#include "tables/cutoffs.h"

namespace keyheat {
namespace {

using Change = SizeObservation::Change;

constexpr size_t kHistoryPoints = 8;

bool may_be_same(Database a, Database b) { return a == b || a == kUnknownDatabase || b == kUnknownDatabase; }

std::string_view cause_of(Change change) {
  if (change == Change::kDeleted) return "deleted";
  return change == Change::kReplaced ? "overwritten" : "shrunk";
}

}  // namespace

void BigKeys::observe(const Batch& batch, const Merged& merged) {
  floors_.clear();
  for (const Server* server : merged.servers) {
    const Thresholds limits = server == nullptr ? Thresholds{} : watches_[server->index()].rules->thresholds;
    floors_.push_back(
        {saturated(std::min(limits.string_bytes, limits.total_bytes)), saturated(limits.elements)});
  }
  watched_.assign(batch.keys.size(), false);
  bool replays = batch.has_flush || renamed_;
  const bool has_counted = counted_ > 0;
  for (const Batch::KeyRow& row : batch.keys) {
    const bool may_be_big =
        row.max_bytes > floors_[row.server].bytes || row.max_elements > floors_[row.server].elements;
    if (!may_be_big && !held_.may_have(row.hash) && !has_counted) [[likely]] {
      continue;
    }
    const Server* server = merged.servers[row.server];
    if (server != nullptr &&
        (may_be_big || keys_.contains(row.hash) || servers_[server->index()].counted.contains(row.hash)))
      watched_[static_cast<size_t>(&row - batch.keys.begin())] = replays = true;
  }
  if (!replays) return;
  for (const Batch::KeyEvent& event : batch.events) {
    if (event.key == Batch::kNoKey) [[unlikely]] {
      const Server* server = merged.servers[batch.clients[event.client].server];
      if (server != nullptr) flush(server->index(), event.database, batch.time(event.time));
    } else if (watched_[event.key] || renamed_) [[unlikely]] {
      apply(batch, event, merged);
    }
  }
}

void BigKeys::apply(const Batch& batch, const Batch::KeyEvent& event, const Merged& merged) {
  const Batch::KeyRow& row = batch.keys[event.key];
  std::optional<Key> renamed = std::exchange(renamed_, std::nullopt);
  if (merged.servers[row.server] == nullptr) return;
  const uint16_t server = merged.servers[row.server]->index();
  const SizeObservation& observation = event.observation;
  const Nanos time = batch.time(event.time) - (event.seconds - 1) * kSecond;
  const OfServer& own = servers_[server];
  auto entry = keys_.find(row.hash);
  if (entry == keys_.end() && (time < merged.before[event.key].replaced_at ||
                               (time < own.flushed_at && may_be_same(own.flushed, event.database))))
    return;

  if (observation.change == Change::kRenamedTo) {
    if (entry != keys_.end() && may_be_same(entry->second.database, event.database))
      remove(entry, "overwritten");
    uncount(row.hash, server);
    if (!renamed || renamed->server != server || keys_.contains(row.hash) ||
        watches_[server].rules->ignores(batch.name(row)))
      return;
    renamed->name = batch.name(row);
    renamed->marks = {};
    watched_[event.key] = true;
    return review(hold(row.hash, *std::move(renamed)), "", time);
  }
  if (entry == keys_.end()) entry = admit(batch, event, server, time);
  if (entry == keys_.end()) return;
  Key& key = entry->second;
  // Another database has a key of the same name.
  if (!may_be_same(key.database, event.database)) return;
  key.evidence.add(batch, event);
  key.seen_at = std::max(key.seen_at, time);
  const bool adds_up = observation.change == Change::kAdded || observation.change == Change::kRemoved ||
                       observation.change == Change::kNone;
  if (!observation.is_informative() || (time < key.told_at && !adds_up)) return;
  if (observation.change == Change::kRenamedFrom) {
    renamed_ = key;
    return remove(entry, "renamed");
  }
  if (observation.exact_bytes || observation.exact_elements) key.told_at = time;
  if (event.database != kUnknownDatabase) key.database = event.database;
  key.known.apply(observation, time);
  review(entry, cause_of(observation.change), time);
}

BigKeys::Keys::iterator BigKeys::admit(const Batch& batch, const Batch::KeyEvent& event, uint16_t server,
                                       Nanos time) {
  const Batch::KeyRow& row = batch.keys[event.key];
  const SizeObservation& observation = event.observation;
  KnownSize known;
  known.apply(observation, time);
  const double over = excess(server, known);
  if (over == 0 || watches_[server].rules->ignores(batch.name(row))) {
    const bool settles = observation.replaces() || observation.exact_bytes;
    if (settles) uncount(row.hash, server);
    return keys_.end();
  }
  if (keys_.size() >= kMaxKeys && over > servers_[server].floor) make_room();
  if (over <= servers_[server].floor) {
    count(row.hash, server);
    return keys_.end();
  }
  uncount(row.hash, server);
  return hold(row.hash, {.name = std::string(batch.name(row)), .server = server});
}

BigKeys::Keys::iterator BigKeys::hold(uint64_t hash, Key&& key) {
  servers_[key.server].held.insert(hash);
  held_.add(hash);
  servers_[key.server].is_unchanged = false;
  return keys_.emplace(hash, std::move(key)).first;
}

void BigKeys::drop(Keys::iterator entry) {
  servers_[entry->second.server].held.erase(entry->first);
  held_.remove(entry->first);
  keys_.erase(entry);
}

void BigKeys::count(uint64_t hash, uint16_t server) {
  if (counted_ < kMaxCounted && servers_[server].counted.insert(hash).second) ++counted_;
}

double BigKeys::excess(uint16_t server, const KnownSize& known) const {
  const Thresholds& limits = watches_[server].rules->thresholds;
  double most = 0;
  for (const Reason reason : kAllBigReasons)
    most = std::max(most, known.value(reason, limits) / big_threshold(reason, limits));
  return most;
}

void BigKeys::review(Keys::iterator entry, std::string_view cause, Nanos time) {
  Key& key = entry->second;
  const Thresholds& limits = watches_[key.server].rules->thresholds;
  double shown = 0;
  for (size_t index = 0; index < kBigReasons; ++index) {
    Mark& mark = key.marks[index];
    const double value = key.known.value(kAllBigReasons[index], limits);
    if (value == 0) {
      end(entry->first, key, index, cause);
      continue;
    }
    shown = value;
    if (mark.first_seen == 0) {
      mark.first_seen = time;
      queue(entry->first, key.server);
      ++changes_;
    }
    const bool is_exact = key.known.is_exact(kAllBigReasons[index]);
    if (value >= mark.peak) mark.peak_is_exact = is_exact || (value == mark.peak && mark.peak_is_exact);
    mark.peak = std::max(mark.peak, value);
  }
  if (shown == 0) return drop(entry);
  std::vector<Finding::Point>& history = key.history;
  if (!history.empty() && history.back().value == shown) return;
  if (history.size() > 1 && history.back().time - history[history.size() - 2].time < kSecond)
    history.pop_back();
  if (history.size() == kHistoryPoints) history.erase(history.begin() + 1);
  history.push_back({time, shown});
}

void BigKeys::remove(Keys::iterator entry, std::string_view cause) {
  for (size_t index = 0; index < kBigReasons; ++index) end(entry->first, entry->second, index, cause);
  drop(entry);
}

void BigKeys::flush(uint16_t server, Database database, Nanos time) {
  if (database == kNoDatabase) return;
  OfServer& own = servers_[server];
  own.flushed_at = time;
  own.floor = 0;
  forget_counted(own);
  if (std::exchange(own.flushed, database) == database && own.is_unchanged) return;
  own.is_unchanged = true;
  for (const uint64_t hash : std::vector(own.held.begin(), own.held.end())) {
    const auto entry = keys_.find(hash);
    if (!may_be_same(entry->second.database, database)) continue;
    if (entry->second.told_at <= time) {
      remove(entry, "flushed");
    } else {
      own.is_unchanged = false;
    }
  }
}

void BigKeys::make_room() {
  constexpr double kSteps = 16;
  const auto rank = [&](const Key& key) {
    return static_cast<uint64_t>(std::min(excess(key.server, key.known) * kSteps, 1e18));
  };
  Cutoffs cutoffs;
  for (const auto& [hash, key] : keys_) cutoffs.count(key.server, rank(key));
  cutoffs.settle(kMaxKeys * 3 / 4);
  for (auto entry = keys_.begin(); entry != keys_.end();) {
    const Key& key = entry->second;
    if (cutoffs.takes(key.server, rank(key))) {
      ++entry;
      continue;
    }
    servers_[key.server].floor = std::max(servers_[key.server].floor, excess(key.server, key.known));
    count(entry->first, key.server);
    remove(entry++, "displaced");
  }
}

void BigKeys::on_tick(Nanos now, bool ages) {
  now_ = now;
  announce();
  if (keys_.size() < kMaxKeys / 2 && now % kSecond == 0) {
    for (OfServer& server : servers_) server.floor = 0;
  }
  if (!ages || now % (60 * kSecond) != 0) return;
  for (auto entry = keys_.begin(); entry != keys_.end();) {
    entry->second.evidence.fade(0.9);
    now - entry->second.seen_at > kLongestUnseen ? remove(entry++, "aged") : void(++entry);
  }
  if (now - counted_since_ > kLongestUnseen && std::exchange(counted_since_, now) != 0) {
    for (OfServer& server : servers_) forget_counted(server);
  }
}

void BigKeys::apply_rules() {
  for (auto entry = keys_.begin(); entry != keys_.end();) {
    const Key& key = entry->second;
    watches_[key.server].rules->ignores(key.name) ? remove(entry++, "rules") : review(entry++, "rules", now_);
  }
  for (OfServer& server : servers_) {
    forget_counted(server);
    server.floor = 0;
  }
}

}  // namespace keyheat
