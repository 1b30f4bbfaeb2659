// Adds scanned keys up by pattern, server, slot and type, and keeps the largest. Its size has a bound.
#pragma once

#include <map>

#include "scan/expiries.h"
#include "scan/scanned_key.h"
#include "tables/pattern_table.h"

namespace keyheat {

struct KeyTotals {
  void add(const ScannedKey& key);
  KeyTotals& operator+=(const KeyTotals& other);
  // Of the keys whose TTL is known.
  std::optional<double> share_without_ttl() const;
  double share_of(const KeyTotals& whole) const {
    return whole.memory == 0 ? 0 : static_cast<double>(memory) / static_cast<double>(whole.memory);
  }

  uint64_t keys = 0;
  uint64_t memory = 0;
  uint64_t estimated_memory = 0;  // The part of `memory` that is from estimates.
  uint64_t keys_without_ttl = 0;
  uint64_t keys_with_unknown_ttl = 0;
  uint64_t keys_with_unknown_memory = 0;
};

struct PatternTotals : KeyTotals {
  struct OnServer {
    size_t server = 0;  // In the order of the scan.
    uint64_t keys = 0;
    uint64_t memory = 0;
  };

  void merge(const PatternTotals& other);

  Expiries expiries;
  std::vector<OnServer> by_server;  // In order, and only those that have some.
};

struct TypeTotals : KeyTotals {
  ScannedKey largest;
};

struct SlotTotals : KeyTotals {
  std::string largest_name;
  uint64_t largest_memory = 0;
};

struct HeavySlot : SlotTotals {
  size_t server = 0;
  uint16_t slot = 0;
  double share = 0;  // Of its shard's memory.
};

// By memory, which an allocator rounds, so then by bytes and elements.
bool is_larger(const ScannedKey& a, const ScannedKey& b);

class Keyspace {
 public:
  explicit Keyspace(size_t top = 0) : top_(top) {}

  // The keys that follow are this server's.
  void begin_server(std::vector<std::string> globs, bool is_in_cluster);
  // Its name is a stored name.
  void add(const ScannedKey& key);
  // Takes the size of a type's largest key, which was added before it was measured.
  void set_size_of_largest(const ScannedKey& key);
  void end_server();

  const KeyTotals& totals() const { return totals_; }
  const Expiries& expiries() const { return expiries_; }
  const std::vector<KeyTotals>& servers() const { return servers_; }
  const std::map<std::string, TypeTotals>& types() const { return types_; }
  const std::vector<HeavySlot>& heavy_slots() const { return heavy_slots_; }
  const PatternLearner& learner() const { return patterns_.learner(); }

  // Both are largest first.
  using Pattern = PatternTable<PatternTotals>::Entries::value_type;
  std::vector<const Pattern*> patterns() const;
  std::vector<ScannedKey> largest() const;

 private:
  void add_to_pattern(const ScannedKey& key);
  void add_to_slot(const ScannedKey& key);
  void add_to_largest(const ScannedKey& key);

  size_t top_;
  KeyTotals totals_;
  Expiries expiries_{100'000};
  std::vector<KeyTotals> servers_;
  PatternTable<PatternTotals> patterns_;
  std::map<std::string, TypeTotals> types_;
  std::vector<SlotTotals> slots_;  // Of the server at hand; empty outside a cluster.
  std::vector<HeavySlot> heavy_slots_;
  std::vector<ScannedKey> largest_;  // Unordered, and up to twice `top_`.
  std::optional<ScannedKey> smallest_kept_;
};

}  // namespace keyheat
