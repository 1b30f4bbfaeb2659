// Pub/Sub loses messages without a word, so each part's events are numbered, and a gap means a new listing.
#include "fleet/store/mirror.h"

#include <algorithm>
#include <utility>

#include "fleet/store/parts.h"

namespace keyheat {
namespace {

// Listings bring the latest peaks. This keeps them to a hundred keys a second for each member.
constexpr Nanos kRefreshPerKey = 10 * kMillisecond;

}  // namespace

void Mirror::restart(size_t parts) {
  if (parts != parts_.size()) {
    for (const Part& part : std::exchange(parts_, std::vector<Part>(parts))) {
      for (const auto& [name, key] : part.keys) watcher_.on_cold(name);
    }
  }
  for (Part& part : parts_) {
    part.is_stale = true;
    part.awaited_seq = 0;
  }
}

bool Mirror::advance(Part& part, const Position& position, Nanos now) {
  Position& known = part.position;
  if (known.epoch == 0 && part.keys.empty()) known.epoch = position.epoch;
  if (position.epoch != known.epoch) {
    part.is_stale = true;
    return true;
  }
  if (position.seq <= part.listed_seq) return false;
  part.is_stale = part.is_stale || position.seq != known.seq + 1;
  known.seq = position.seq;
  part.moved_at = now;
  return true;
}

void Mirror::apply(const FleetEvent& event, Nanos now) {
  Part* part = nullptr;
  for (size_t index = 0; index < parts_.size(); ++index) {
    if (part_tag(index, parts_.size()) == event.part && advance(parts_[index], event.position, now))
      part = &parts_[index];
  }
  if (event.kind == FleetEvent::Kind::kFlush) return watcher_.on_flush();
  for (const HotKey& key : event.keys) {
    if (event.kind == FleetEvent::Kind::kInvalidate) {
      watcher_.on_invalidate(key.key);
    } else if (part == nullptr) {
      return;
    } else if (event.kind == FleetEvent::Kind::kCold) {
      if (part->keys.erase(key.key) > 0) watcher_.on_cold(key.key);
    } else if (part->keys.size() < kMaxHotKeys / parts_.size() || part->keys.contains(key.key)) {
      watcher_.on_hot(part->keys[key.key] = key, part->clock_offset);
    }
  }
}

void Mirror::check(size_t index, const PartStatus& status, Nanos asked_at) {
  Part& part = parts_[index];
  if (asked_at <= part.listed_at) return;
  part.clock_offset = asked_at - status.now * kMillisecond;
  if (part.position.epoch == 0 && part.keys.empty()) part.position.epoch = status.position.epoch;
  const bool went_back = status.position.seq < part.position.seq && part.moved_at < asked_at;
  if (status.position.epoch != part.position.epoch || went_back) {
    part.is_stale = true;
  } else if (part.awaited_seq <= part.position.seq) {
    part.awaited_seq = status.position.seq;
    part.awaited_since = asked_at;
  }
}

void Mirror::replace(size_t index, const PartStatus& status, std::vector<HotKey> keys, Nanos asked_at) {
  Part& part = parts_[index];
  // A listing must not excuse the events that a subscription still owes.
  const bool is_refresh = !part.is_stale && status.position.epoch == part.position.epoch &&
                          status.position.seq >= part.position.seq;
  if (is_refresh && status.position.seq > part.position.seq) {
    check(index, status, asked_at);
    part.listed_at = asked_at;
    for (HotKey& key : keys) {
      if (const auto known = part.keys.find(key.key); known != part.keys.end())
        watcher_.on_hot(known->second = std::move(key), part.clock_offset);
    }
    return;
  }
  if (!is_refresh) watcher_.on_trust(0);
  Part former = std::exchange(part, {.position = status.position,
                                     .listed_seq = status.position.seq,
                                     .is_stale = false,
                                     .clock_offset = asked_at - status.now * kMillisecond,
                                     .listed_at = asked_at});
  for (const HotKey& key : keys) {
    former.keys.erase(key.key);
    watcher_.on_hot(part.keys[key.key] = key, part.clock_offset);
  }
  for (const auto& [name, key] : former.keys) watcher_.on_cold(name);
}

bool Mirror::needs_listing(size_t index, Nanos now) const {
  const Part& part = parts_[index];
  const Nanos period =
      std::max(least_refresh_, static_cast<Nanos>(part.keys.size() * parts_.size()) * kRefreshPerKey);
  return part.is_stale || (!part.keys.empty() && now - part.listed_at >= period);
}

bool Mirror::is_in_step() const { return !parts_.empty() && std::ranges::none_of(parts_, &Part::is_stale); }

bool Mirror::is_deaf(Nanos now) const {
  return std::ranges::any_of(parts_, [&](const Part& part) {
    return !part.is_stale && part.awaited_seq > part.position.seq &&
           now - part.awaited_since > kEventPatience;
  });
}

std::vector<const HotKey*> Mirror::lost_keys(size_t index, const PartStatus& status, size_t most) const {
  std::vector<const HotKey*> keys;
  if (status.position.epoch == parts_[index].position.epoch) return keys;
  for (const auto& [name, key] : parts_[index].keys) keys.push_back(&key);
  std::ranges::sort(keys, std::greater(),
                    [](const HotKey* key) { return std::pair(key->pinned_until, key->last); });
  keys.resize(std::min(keys.size(), most));
  return keys;
}

}  // namespace keyheat
