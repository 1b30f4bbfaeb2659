// Big keys as findings. A flood of them is announced over several ticks.
#include "detect/big_keys.h"
#include "detect/worst.h"

namespace keyheat {

Finding BigKeys::finding(uint64_t hash, const Key& key, const OpenFinding& open) const {
  const Episode& episode = open.episode;
  Finding made = servers_[key.server].finding(episode, Subject::kKey, key.name, hash);
  made.last_seen = std::max(key.seen_at, made.first_seen);
  // The key's history is of its elements where they are over, and else of its bytes.
  const bool owns_history = episode.reason == Reason::kElements || !key.open.back();
  made.history = owns_history ? key.history : std::vector<Finding::Point>{{made.last_seen, made.value}};
  made.size = open.known.size();
  made.database = key.database;
  made.expiry = open.known.expiry();
  made.growing = open.known.is_growing(now_);
  key.attribution.describe(made);
  made.usage = key.usage.describe(hints_, hash);
  return made;
}

void BigKeys::queue_announcement(uint64_t hash, uint16_t server) {
  log_.on_change();
  std::deque<uint64_t>& hashes = unannounced_[by_server_[server].tracked.size() <= kListedPerServer ? 0 : 1];
  if (hashes.size() < 2 * kMaxTracked) hashes.push_back(hash);
}

void BigKeys::announce() {
  for (std::deque<uint64_t>& hashes : unannounced_) {
    for (; !hashes.empty() && events_left_ > 0; hashes.pop_front()) {
      const auto entry = keys_.find(hashes.front());
      if (entry == keys_.end()) continue;
      for (std::optional<OpenFinding>& open : entry->second.open) {
        if (!open || std::exchange(open->is_announced, true)) continue;
        log_.on_start(finding(entry->first, entry->second, *open));
        events_left_ -= std::min<size_t>(events_left_, 1);
      }
    }
  }
  events_left_ = kMaxEventsPerTick;
}

// In a flood, a finding that ends before it is announced gets no events at all.
void BigKeys::end(uint64_t hash, Key& key, std::optional<OpenFinding>& open, std::string_view cause) {
  if (!open) return;
  if (!open->is_announced && events_left_ > 0) {
    --events_left_;
    log_.on_start(finding(hash, key, *open));
    open->is_announced = true;
  }
  open->is_announced ? log_.on_end(finding(hash, key, *open), cause) : log_.on_change();
  open.reset();
}

size_t BigKeys::list(std::vector<Finding>& findings, size_t limit) const {
  using Item = std::pair<const OpenFinding*, const Keys::value_type*>;
  std::vector<Ranked<Item>> all;
  for (const auto& entry : keys_) {
    for (const std::optional<OpenFinding>& open : entry.second.open) {
      if (open) all.push_back({{&*open, &entry}, entry.second.server});
    }
  }
  const size_t cut = keep_worst(
      all,
      [](const Item& a, const Item& b) {
        return a.first->episode.excess() != b.first->episode.excess()
                   ? a.first->episode.excess() > b.first->episode.excess()
                   : a.second->second.name < b.second->second.name;
      },
      limit);
  for (const auto& [item, server, place] : all)
    findings.push_back(finding(item.second->first, item.second->second, *item.first));
  return cut + counted_;
}

}  // namespace keyheat
