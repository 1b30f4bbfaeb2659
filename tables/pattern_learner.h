// Names the pattern of a key, and learns from the patterns so far which positions in a name hold ids.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <string>
#include <vector>

#include "core/hash.h"

namespace keyheat {

class PatternLearner {
 public:
  // The user's own patterns, which come first.
  void set_globs(std::vector<std::string> globs) { globs_ = std::move(globs); }
  const std::vector<std::string>& globs() const { return globs_; }
  const std::string* glob_of(std::string_view name) const;

  std::string pattern_of(std::string_view name) const;
  // A shape or an earlier pattern, with `*` in each wild place.
  std::string widen(std::string_view shape) const;
  // Returns whether some place has become wild.
  bool learn(std::string_view pattern);
  // Wild places stay wild.
  void forget_words();

 private:
  template <typename Visit>
  std::string widen(std::string_view shape, Visit visit) const;

  std::vector<std::string> globs_;
  // A place is a field's position: what comes before it, and the separator after it.
  absl::flat_hash_map<uint64_t, uint32_t, Prehashed> words_at_;
  absl::flat_hash_set<uint64_t, Prehashed> words_;
  absl::flat_hash_set<uint64_t, Prehashed> wild_places_;
};

}  // namespace keyheat
