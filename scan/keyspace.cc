// Nothing here is kept for each key.
#include "scan/keyspace.h"

#include "core/key_name.h"

namespace keyheat {
namespace {

constexpr size_t kSlots = 16384;
constexpr size_t kMaxTypes = 64;
// A slot is heavy with this much of its shard's memory. An even share is a few hundredths of a per cent.
constexpr double kHeavySlotShare = 0.05;
constexpr uint64_t kMinHeavySlotMemory = 1 << 20;

auto identity_of(const ScannedKey& key) { return std::tie(key.server, key.database, key.name); }

// SCAN may give a key twice.
void keep_largest(std::vector<ScannedKey>& keys, size_t top) {
  std::ranges::stable_sort(keys, {}, identity_of);
  const auto is_same = [](const ScannedKey& a, const ScannedKey& b) {
    return identity_of(a) == identity_of(b);
  };
  keys.erase(std::unique(keys.begin(), keys.end(), is_same), keys.end());
  std::ranges::sort(keys, is_larger);
  keys.resize(std::min(keys.size(), top));
}

}  // namespace

bool is_larger(const ScannedKey& a, const ScannedKey& b) {
  const auto rank = [](const ScannedKey& key) {
    return std::tuple(key.memory.value_or(0), key.size.bytes, key.size.elements);
  };
  return rank(a) != rank(b) ? rank(a) > rank(b) : identity_of(a) < identity_of(b);
}

void KeyTotals::add(const ScannedKey& key) {
  ++keys;
  memory += key.memory.value_or(0);
  if (key.memory_is_estimate) estimated_memory += key.memory.value_or(0);
  if (!key.memory) ++keys_with_unknown_memory;
  if (key.ttl_ms == ScannedKey::kNoTtl) ++keys_without_ttl;
  if (key.ttl_ms == ScannedKey::kUnknownTtl) ++keys_with_unknown_ttl;
}

KeyTotals& KeyTotals::operator+=(const KeyTotals& other) {
  keys += other.keys;
  memory += other.memory;
  estimated_memory += other.estimated_memory;
  keys_without_ttl += other.keys_without_ttl;
  keys_with_unknown_ttl += other.keys_with_unknown_ttl;
  keys_with_unknown_memory += other.keys_with_unknown_memory;
  return *this;
}

std::optional<double> KeyTotals::share_without_ttl() const {
  if (keys == keys_with_unknown_ttl) return std::nullopt;
  return static_cast<double>(keys_without_ttl) / static_cast<double>(keys - keys_with_unknown_ttl);
}

void PatternTotals::merge(const PatternTotals& other) {
  *this += other;
  expiries += other.expiries;
  for (const OnServer& part : other.by_server) {
    auto place = std::ranges::lower_bound(by_server, part.server, {}, &OnServer::server);
    if (place == by_server.end() || place->server != part.server)
      place = by_server.insert(place, {part.server});
    place->keys += part.keys;
    place->memory += part.memory;
  }
}

void Keyspace::begin_server(std::vector<std::string> globs, bool is_in_cluster) {
  patterns_.learner().set_globs(std::move(globs));
  servers_.emplace_back();
  slots_.assign(is_in_cluster ? kSlots : 0, {});
}

void Keyspace::add(const ScannedKey& key) {
  totals_.add(key);
  servers_.back().add(key);
  if (key.ttl_ms >= 0) expiries_.add(key.seen_at, key.ttl_ms);
  add_to_pattern(key);
  if (!slots_.empty()) add_to_slot(key);
  add_to_largest(key);
  const bool has_room = types_.size() < kMaxTypes || types_.contains(key.type);
  TypeTotals& type = has_room ? types_[key.type] : types_[std::string(kOverflowPattern)];
  type.add(key);
  if (type.keys == 1 || is_larger(key, type.largest)) type.largest = key;
}

void Keyspace::add_to_pattern(const ScannedKey& key) {
  PatternTotals& pattern = patterns_.find(known_part(key.name), true, std::mem_fn(&PatternTotals::merge));
  pattern.add(key);
  if (key.ttl_ms >= 0) pattern.expiries.add(key.seen_at, key.ttl_ms);
  const size_t server = servers_.size() - 1;
  if (pattern.by_server.empty() || pattern.by_server.back().server != server)
    pattern.by_server.push_back({server});
  ++pattern.by_server.back().keys;
  pattern.by_server.back().memory += key.memory.value_or(0);
}

void Keyspace::add_to_slot(const ScannedKey& key) {
  const std::optional<uint16_t> index = cluster_slot(key.name);
  if (!index) return;
  SlotTotals& slot = slots_[*index];
  slot.add(key);
  if (key.memory.value_or(0) <= slot.largest_memory) return;
  slot.largest_memory = key.memory.value_or(0);
  slot.largest_name = key.name;
}

void Keyspace::add_to_largest(const ScannedKey& key) {
  if (top_ == 0 || !key.memory || (smallest_kept_ && !is_larger(key, *smallest_kept_))) return;
  largest_.push_back(key);
  if (largest_.size() < 2 * top_) return;
  keep_largest(largest_, top_);
  if (largest_.size() == top_) smallest_kept_ = largest_.back();
}

void Keyspace::set_size_of_largest(const ScannedKey& key) {
  const auto type = types_.find(key.type);
  if (type != types_.end()) type->second.largest.size = key.size;
}

void Keyspace::end_server() {
  for (size_t index = 0; index < slots_.size(); ++index) {
    const double share = slots_[index].share_of(servers_.back());
    if (share >= kHeavySlotShare && slots_[index].memory >= kMinHeavySlotMemory)
      heavy_slots_.push_back({slots_[index], servers_.size() - 1, static_cast<uint16_t>(index), share});
  }
  std::ranges::stable_sort(heavy_slots_, std::greater(), &HeavySlot::memory);
  slots_.clear();
}

std::vector<const Keyspace::Pattern*> Keyspace::patterns() const {
  std::vector<const Pattern*> all;
  for (const Pattern& pattern : patterns_.entries()) all.push_back(&pattern);
  std::ranges::sort(all, [](const Pattern* a, const Pattern* b) {
    return std::tie(b->second.memory, a->first) < std::tie(a->second.memory, b->first);
  });
  return all;
}

std::vector<ScannedKey> Keyspace::largest() const {
  std::vector<ScannedKey> keys = largest_;
  keep_largest(keys, top_);
  return keys;
}

}  // namespace keyheat
