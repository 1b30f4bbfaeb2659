// A bucket is thinned to its leaders only once it and the newer ones hold more than kExactKeys keys between
// them. Every later span that includes it includes those too, so the promise of exactness holds.
#include "tables/key_window.h"

#include "core/saturate.h"
#include "tables/cutoffs.h"

namespace keyheat {
namespace {

constexpr size_t kThinnedByAccesses = 3072;
constexpr size_t kThinnedByBytes = 1024;

// The `top` largest values seen. Names break ties, so that one input always gives one answer.
class Top {
 public:
  struct Item {
    double value;
    std::string_view name;
    uint64_t hash;
  };

  void offer(const Item& item, size_t top) {
    if (items_.size() == top) {
      if (top == 0 || !leads(item, items_.front())) return;
      std::ranges::pop_heap(items_, leads);
      items_.pop_back();
    }
    items_.push_back(item);
    std::ranges::push_heap(items_, leads);
  }
  const std::vector<Item>& items() const { return items_; }

 private:
  static bool leads(const Item& a, const Item& b) {
    return a.value != b.value ? a.value > b.value : a.name < b.name;
  }

  std::vector<Item> items_;
};

}  // namespace

void KeyWindow::enter(const Closed& bucket, const Row& row, Sum& sum) {
  sum.counts += row.counts();
  sum.error += int64_t{row.error} - bucket.floors[sum.server];
  ++sum.buckets;
  if (bucket.is_exact && sum.exact_buckets++ == 0) ++exact_keys_;
}

void KeyWindow::leave(const Closed& bucket, const Row& row, Sum& sum) {
  sum.counts -= row.counts();
  sum.error -= int64_t{row.error} - bucket.floors[sum.server];
  --sum.buckets;
  if (bucket.is_exact && --sum.exact_buckets == 0) --exact_keys_;
}

void KeyWindow::close_bucket() {
  if (closed_.size() == kClosedBuckets) {
    for (const Row& row : closed_.front().rows) {
      const auto found = sums_.find(row.hash);
      leave(closed_.front(), row, found->second);
      if (found->second.buckets == 0) sums_.erase(found);
    }
    closed_.pop_front();
  }
  const bool is_exact = !open_.has_dropped() && open_.entries().size() <= kExactKeys;
  if (!is_exact) open_.keep_leaders(kThinnedByAccesses, kThinnedByBytes);
  Closed& bucket = closed_.emplace_back(Closed{{}, open_.floors(), is_exact});
  bucket.rows.reserve(open_.entries().size());
  for (const KeyTable::Entry& entry : open_.entries()) {
    const KeyCounts& counts = entry.counts;
    Sum& sum = sums_[entry.hash];
    if (sum.buckets == 0) sum.name = open_.name(entry);
    sum.server = entry.server;
    sum.databases.add(entry.databases);
    bucket.rows.push_back({entry.hash, counts.bytes_in, counts.bytes_out, saturated(counts.accesses),
                           saturated(counts.writes), saturated(counts.hits), saturated(counts.misses),
                           entry.error, static_cast<float>(counts.unseen)});
    enter(bucket, bucket.rows.back(), sum);
  }
  open_.clear();
  for (Closed& older : closed_) {
    if (older.is_exact && (!is_exact || exact_keys_ > kExactKeys)) thin(older);
  }
}

void KeyWindow::thin(Closed& bucket) {
  Cutoffs accesses;
  Cutoffs bytes;
  std::vector<Sum*> sums;
  for (const Row& row : bucket.rows) {
    Sum& sum = *sums.emplace_back(&sums_.find(row.hash)->second);
    accesses.count(sum.server, row.accesses);
    bytes.count(sum.server, row.counts().bytes());
    leave(bucket, row, sum);
  }
  accesses.settle(kThinnedByAccesses);
  bytes.settle(kThinnedByBytes);
  bucket.is_exact = false;
  std::vector<Row> kept;
  for (size_t index = 0; index < sums.size(); ++index) {
    const Row& row = bucket.rows[index];
    const uint16_t server = sums[index]->server;
    if (accesses.takes(server, row.accesses) || bytes.takes(server, row.counts().bytes())) {
      kept.push_back(row);
    } else {
      bucket.floors[server] = std::max(bucket.floors[server], row.accesses);
      if (sums[index]->buckets == 0) sums_.erase(row.hash);
    }
  }
  bucket.rows = std::move(kept);
  for (const Row& row : bucket.rows) enter(bucket, row, sums_.find(row.hash)->second);
}

KeySummary KeyWindow::summary(uint64_t hash, const KeyTable::Entry* entry, const Sum* sum) const {
  const uint16_t server = entry != nullptr ? entry->server : sum->server;
  KeySummary key{.name = entry != nullptr ? std::string(open_.name(*entry)) : sum->name, .hash = hash};
  int64_t error = entry != nullptr ? entry->error : open_.floors()[server];
  for (const Closed& bucket : closed_) error += bucket.floors[server];
  if (entry != nullptr) {
    key.counts = entry->counts;
    key.databases = entry->databases;
  }
  if (sum != nullptr) {
    key.counts += sum->counts;
    key.databases.add(sum->databases);
    error += sum->error;
  }
  key.error = static_cast<uint64_t>(error);
  return key;
}

std::optional<KeySummary> KeyWindow::find(uint64_t hash) const {
  const KeyTable::Entry* entry = open_.find(hash);
  const auto sum = sums_.find(hash);
  if (entry == nullptr && sum == sums_.end()) return std::nullopt;
  return summary(hash, entry, sum == sums_.end() ? nullptr : &sum->second);
}

std::vector<std::vector<KeySummary>> KeyWindow::leaders(size_t servers, size_t top) const {
  std::vector<std::array<Top, 2>> tops(servers);
  const auto offer = [&](uint16_t server, uint64_t hash, std::string_view name, const KeyCounts& counts) {
    tops[server][0].offer({counts.estimate(counts.accesses), name, hash}, top);
    tops[server][1].offer({counts.estimate(counts.bytes()), name, hash}, top);
  };
  std::vector<bool> summed(open_.entries().size());
  for (const auto& [hash, sum] : sums_) {
    KeyCounts counts = sum.counts;
    if (const KeyTable::Entry* entry = open_.find(hash)) {
      counts += entry->counts;
      summed[static_cast<size_t>(entry - open_.entries().data())] = true;
    }
    offer(sum.server, hash, sum.name, counts);
  }
  for (size_t index = 0; const KeyTable::Entry& entry : open_.entries()) {
    if (!summed[index++]) offer(entry.server, entry.hash, open_.name(entry), entry.counts);
  }

  std::vector<std::vector<KeySummary>> leaders(servers);
  for (size_t server = 0; server < servers; ++server) {
    std::vector<KeySummary>& keys = leaders[server];
    for (const Top& ranking : tops[server]) {
      for (const Top::Item& item : ranking.items()) keys.push_back(find(item.hash).value_or(KeySummary{}));
    }
    std::ranges::sort(keys, [](const KeySummary& a, const KeySummary& b) {
      return std::tuple(b.counts.estimate(b.counts.accesses), std::string_view(a.name)) <
             std::tuple(a.counts.estimate(a.counts.accesses), std::string_view(b.name));
    });
    const auto is_same = [](const KeySummary& a, const KeySummary& b) { return a.hash == b.hash; };
    keys.erase(std::unique(keys.begin(), keys.end(), is_same), keys.end());
  }
  return leaders;
}

}  // namespace keyheat
