// Pub/Sub can lose messages silently, so each shard numbers its events, and a gap triggers a new listing.
#include "fleet/store/hot_set.h"

#include <algorithm>
#include <utility>

#include "fleet/store/shards.h"

namespace keyheat {
namespace {

// Periodic listings update the peak values. This limits them to 100 keys a second for each member.
constexpr Nanos kRefreshPerKey = 10 * kMillisecond;

}  // namespace

void HotSet::restart(size_t shards) {
  if (shards != shards_.size()) {
    for (const Shard& shard : std::exchange(shards_, std::vector<Shard>(shards))) {
      for (const auto& [name, key] : shard.keys) listener_.on_cold(name);
    }
  }
  for (Shard& shard : shards_) {
    shard.is_stale = true;
    shard.expected_seq = 0;
  }
}

bool HotSet::advance(Shard& shard, const Position& position, Nanos now) {
  Position& known = shard.position;
  if (known.epoch == 0 && shard.keys.empty()) known.epoch = position.epoch;
  if (position.epoch != known.epoch) {
    shard.is_stale = true;
    return true;
  }
  if (position.seq <= shard.listed_seq) return false;
  shard.is_stale = shard.is_stale || position.seq != known.seq + 1;
  known.seq = position.seq;
  shard.last_event_at = now;
  return true;
}

void HotSet::apply(const FleetEvent& event, Nanos now) {
  Shard* shard = nullptr;
  for (size_t index = 0; index < shards_.size(); ++index) {
    if (shard_tag(index, shards_.size()) == event.shard && advance(shards_[index], event.position, now))
      shard = &shards_[index];
  }
  if (event.kind == FleetEvent::Kind::kFlush) return listener_.on_flush();
  for (const HotKey& key : event.keys) {
    if (event.kind == FleetEvent::Kind::kInvalidate) {
      listener_.on_invalidate(key.key);
    } else if (shard == nullptr) {
      return;
    } else if (event.kind == FleetEvent::Kind::kCold) {
      if (shard->keys.erase(key.key) > 0) listener_.on_cold(key.key);
    } else if (shard->keys.size() < kMaxHotKeys / shards_.size() || shard->keys.contains(key.key)) {
      listener_.on_hot(shard->keys[key.key] = key, shard->clock_offset);
    }
  }
}

void HotSet::check(size_t index, const ShardStatus& status, Nanos asked_at) {
  Shard& shard = shards_[index];
  if (asked_at <= shard.listed_at) return;
  shard.clock_offset = asked_at - status.now * kMillisecond;
  if (shard.position.epoch == 0 && shard.keys.empty()) shard.position.epoch = status.position.epoch;
  const bool went_back = status.position.seq < shard.position.seq && shard.last_event_at < asked_at;
  if (status.position.epoch != shard.position.epoch || went_back) {
    shard.is_stale = true;
  } else if (shard.expected_seq <= shard.position.seq) {
    shard.expected_seq = status.position.seq;
    shard.expected_since = asked_at;
  }
}

void HotSet::replace(size_t index, const ShardStatus& status, std::vector<HotKey> keys, Nanos asked_at) {
  Shard& shard = shards_[index];
  // A refresh keeps the old position if events are still on their way, so that their loss would be noticed.
  const bool is_refresh = !shard.is_stale && status.position.epoch == shard.position.epoch &&
                          status.position.seq >= shard.position.seq;
  if (is_refresh && status.position.seq > shard.position.seq) {
    check(index, status, asked_at);
    shard.listed_at = asked_at;
    for (HotKey& key : keys) {
      if (const auto known = shard.keys.find(key.key); known != shard.keys.end())
        listener_.on_hot(known->second = std::move(key), shard.clock_offset);
    }
    return;
  }
  if (!is_refresh) listener_.on_trust(0);
  Shard previous = std::exchange(shard, {.position = status.position,
                                         .listed_seq = status.position.seq,
                                         .is_stale = false,
                                         .clock_offset = asked_at - status.now * kMillisecond,
                                         .listed_at = asked_at});
  for (const HotKey& key : keys) {
    previous.keys.erase(key.key);
    listener_.on_hot(shard.keys[key.key] = key, shard.clock_offset);
  }
  for (const auto& [name, key] : previous.keys) listener_.on_cold(name);
}

bool HotSet::needs_listing(size_t index, Nanos now) const {
  const Shard& shard = shards_[index];
  const Nanos period =
      std::max(min_refresh_period_, static_cast<Nanos>(shard.keys.size() * shards_.size()) * kRefreshPerKey);
  return shard.is_stale || (!shard.keys.empty() && now - shard.listed_at >= period);
}

bool HotSet::is_in_sync() const {
  return !shards_.empty() && std::ranges::none_of(shards_, &Shard::is_stale);
}

bool HotSet::has_missed_events(Nanos now) const {
  return std::ranges::any_of(shards_, [&](const Shard& shard) {
    return !shard.is_stale && shard.expected_seq > shard.position.seq &&
           now - shard.expected_since > kEventTimeout;
  });
}

std::vector<const HotKey*> HotSet::lost_keys(size_t index, const ShardStatus& status, size_t limit) const {
  std::vector<const HotKey*> keys;
  if (status.position.epoch == shards_[index].position.epoch) return keys;
  for (const auto& [name, key] : shards_[index].keys) keys.push_back(&key);
  std::ranges::sort(keys, std::greater(),
                    [](const HotKey* key) { return std::pair(key->pinned_until, key->last); });
  keys.resize(std::min(keys.size(), limit));
  return keys;
}

}  // namespace keyheat
