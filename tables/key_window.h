// Keys over the report's span: the open bucket, and a running sum of the closed ones.
#pragma once

#include <absl/container/node_hash_map.h>

#include <deque>
#include <optional>

#include "tables/key_table.h"
#include "tables/windowed.h"

namespace keyheat {

struct KeySummary {
  std::string name;  // A stored name.
  uint64_t hash = 0;
  KeyCounts counts;
  uint64_t error = 0;
  Databases databases;
};

class KeyWindow {
 public:
  // While the span holds no more keys than this, none is dropped.
  static constexpr size_t kExactKeys = 50'000;

  KeyTable& open() { return open_; }
  void close_bucket();

  // For each server, the `top` keys by accesses and the `top` by bytes, most accessed first.
  std::vector<std::vector<KeySummary>> leaders(size_t servers, size_t top) const;
  std::optional<KeySummary> find(uint64_t hash) const;

 private:
  struct Row {
    uint64_t hash;
    uint64_t bytes_in;
    uint64_t bytes_out;
    uint32_t accesses;
    uint32_t writes;
    uint32_t hits;
    uint32_t misses;
    uint32_t error;
    float unseen;

    KeyCounts counts() const { return {accesses, writes, hits, misses, bytes_in, bytes_out, unseen}; }
  };
  struct Closed {
    std::vector<Row> rows;
    std::vector<uint32_t> floors;
    bool is_exact = true;  // It has every key.
  };
  struct Sum {
    KeyCounts counts;
    int64_t error = 0;  // Less the floors of the buckets that have the key.
    Databases databases;
    uint16_t server = 0;
    uint8_t buckets = 0;
    uint8_t exact_buckets = 0;
    std::string name;
  };

  void enter(const Closed& bucket, const Row& row, Sum& sum);
  void leave(const Closed& bucket, const Row& row, Sum& sum);
  void thin(Closed& bucket);
  KeySummary summary(uint64_t hash, const KeyTable::Entry* entry, const Sum* sum) const;

  KeyTable open_;
  std::deque<Closed> closed_;
  absl::node_hash_map<uint64_t, Sum, Prehashed> sums_;
  size_t exact_keys_ = 0;  // Distinct keys in the buckets that are exact.
};

}  // namespace keyheat
