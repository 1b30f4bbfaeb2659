// One server's load by key pattern. Counts are exact: patterns only ever merge.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/container/node_hash_map.h>

#include "tables/counts.h"
#include "tables/windowed.h"

namespace keyheat {

class Patterns {
 public:
  static constexpr size_t kMostPatterns = 1000;
  static constexpr std::string_view kOverflow = "(other)";

  struct Summary {
    std::string pattern;
    KeyCounts counts;

    bool is_one_key() const { return pattern.find('*') == std::string::npos && pattern != kOverflow; }
  };

  // The user's own patterns, which come first.
  void set_globs(std::vector<std::string> globs);

  // `may_grow` is false once all servers together have too many patterns.
  void add(std::string_view name, const KeyCounts& counts, Slice slice, bool may_grow);
  void forget_idle(Slice now);

  std::string pattern_of(std::string_view name) const;
  std::vector<Summary> leaders(Slice now, size_t top) const;
  size_t size() const { return patterns_.size(); }

 private:
  using Counts = Windowed<KeyCounts>;
  struct Cached {
    uint64_t hash = 0;
    Counts* counts = nullptr;
  };

  const std::string* glob_of(std::string_view name) const;
  Counts& find(std::string_view name, Slice slice, bool may_grow);
  Counts& find_shape(Slice slice, bool may_grow);
  template <typename Visit>
  std::string widen(std::string_view shape, Visit visit) const;
  bool learn(std::string_view pattern);
  void rebuild(Slice now);
  Cached& cached(uint64_t hash) { return cache_[hash % cache_.size()]; }

  std::array<Cached, 256> cache_{};
  bool cache_names_ = true;
  std::vector<std::string> globs_;
  absl::node_hash_map<std::string, Counts> patterns_;
  // A place is a field's position: what comes before it, and the separator after it.
  absl::flat_hash_map<uint64_t, uint32_t, Prehashed> words_at_;
  absl::flat_hash_set<uint64_t, Prehashed> words_;
  absl::flat_hash_set<uint64_t, Prehashed> wild_places_;
  std::string shape_;
};

}  // namespace keyheat
