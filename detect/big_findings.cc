// Big keys as findings. A flood of them is announced over several ticks.
#include "detect/big_keys.h"
#include "detect/worst.h"

namespace keyheat {

Finding BigKeys::finding(uint64_t hash, const Key& key, size_t mark) const {
  const ServerWatch& watch = watches_[key.server];
  Finding finding = watch.finding(kAllBigReasons[mark], key.name, hash);
  finding.pattern = watch.server->patterns().pattern_of(key.name);
  finding.value = key.marks[mark].peak;
  finding.lower_bound = !key.marks[mark].peak_is_exact;
  finding.threshold = big_threshold(finding.reason, watch.rules->thresholds);
  finding.first_seen = key.marks[mark].first_seen;
  finding.last_seen = std::max(key.seen_at, finding.first_seen);
  // The history is of elements where they are over, and else of bytes.
  const bool has_history = finding.reason == Reason::kElements || key.marks.back().first_seen == 0;
  finding.history =
      has_history ? key.history : std::vector<Finding::Point>{{finding.last_seen, finding.value}};
  finding.size = key.known.size();
  finding.database = key.database;
  finding.expiry = key.known.expiry();
  finding.growing = key.known.is_growing(now_);
  key.evidence.describe(finding);
  return finding;
}

void BigKeys::end(uint64_t hash, Key& key, size_t mark, std::string_view cause) {
  Mark& ended = key.marks[mark];
  if (ended.first_seen == 0) return;
  ++changes_;
  if (ended.announced || news_left_ > 0) {
    if (!ended.announced) news_.push_back(finding(hash, key, mark));
    news_left_ -= ended.announced ? 0 : 1;
    news_.push_back(finding(hash, key, mark));
    news_.back().ended_by = cause;
  }
  ended = {};
}

void BigKeys::queue(uint64_t hash, uint16_t server) {
  std::deque<uint64_t>& hashes = unannounced_[servers_[server].held.size() <= kServersShare ? 0 : 1];
  if (hashes.size() < 2 * kMaxKeys) hashes.push_back(hash);
}

void BigKeys::announce() {
  for (std::deque<uint64_t>& hashes : unannounced_) {
    for (; !hashes.empty() && news_left_ > 0; hashes.pop_front()) {
      const auto entry = keys_.find(hashes.front());
      for (size_t index = 0; entry != keys_.end() && index < kBigReasons; ++index) {
        Mark& mark = entry->second.marks[index];
        if (mark.first_seen == 0 || std::exchange(mark.announced, true)) continue;
        news_.push_back(finding(entry->first, entry->second, index));
        news_left_ -= std::min<size_t>(news_left_, 1);
      }
    }
  }
  news_left_ = kMaxNewsInATick;
}

size_t BigKeys::list(std::vector<Finding>& findings) const {
  struct Item {
    double excess;
    const Keys::value_type* entry;
    size_t mark;
  };
  std::vector<Ranked<Item>> all;
  for (const auto& entry : keys_) {
    for (size_t index = 0; index < kBigReasons; ++index) {
      const Mark& mark = entry.second.marks[index];
      if (mark.first_seen == 0) continue;
      all.push_back(
          {{mark.peak / big_threshold(kAllBigReasons[index], watches_[entry.second.server].rules->thresholds),
            &entry, index},
           entry.second.server});
    }
  }
  const size_t cut = keep_worst(all, [](const Item& a, const Item& b) {
    return a.excess != b.excess ? a.excess > b.excess : a.entry->second.name < b.entry->second.name;
  });
  for (const auto& [item, server, place] : all)
    findings.push_back(finding(item.entry->first, item.entry->second, item.mark));
  return cut + counted_;
}

}  // namespace keyheat
