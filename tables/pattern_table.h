// A value for each key pattern. The agent keeps traffic in it, and the scan keeps memory.
#pragma once

#include <absl/container/node_hash_map.h>

#include <algorithm>

#include "tables/key_shape.h"
#include "tables/pattern_learner.h"

namespace keyheat {

inline constexpr size_t kMaxPatternsInTable = 1000;
inline constexpr std::string_view kOverflowPattern = "(other)";

// Patterns only ever merge. When two do, `merge(Value& into, const Value& from)` joins their values.
template <typename Value>
class PatternTable {
 public:
  using Entries = absl::node_hash_map<std::string, Value>;

  PatternLearner& learner() { return learner_; }
  const PatternLearner& learner() const { return learner_; }
  const Entries& entries() const { return entries_; }
  // References to values hold for as long as this stays the same.
  uint64_t rebuilds() const { return rebuilds_; }

  // `name` is the known part of a key's name.
  template <typename Merge>
  Value& find(std::string_view name, bool may_grow, Merge merge) {
    if (const std::string* glob = learner_.glob_of(name)) return entries_[*glob];
    shape_of(name, shape_);
    if (const auto found = entries_.find(shape_); found != entries_.end()) return found->second;
    std::string pattern = learner_.widen(shape_);
    if (const auto found = entries_.find(pattern); found != entries_.end()) return found->second;
    if (!may_grow || entries_.size() >= kMaxPatternsInTable) return entries_[std::string(kOverflowPattern)];
    if (learner_.learn(pattern)) {
      rebuild(merge);
      pattern = learner_.widen(shape_);
      learner_.learn(pattern);
    }
    return entries_[pattern];
  }

  template <typename Predicate, typename Merge>
  void erase_if(Predicate is_over, Merge merge) {
    if (absl::erase_if(entries_, [&](const auto& entry) { return is_over(entry.second); }) > 0)
      rebuild(merge);
  }

 private:
  template <typename Merge>
  void rebuild(Merge merge) {
    ++rebuilds_;
    for (bool again = true; again;) {
      again = false;
      learner_.forget_words();
      for (auto& [old, value] : std::exchange(entries_, {})) {
        const bool is_fixed = old == kOverflowPattern || std::ranges::count(learner_.globs(), old) > 0;
        const std::string pattern = is_fixed ? old : learner_.widen(old);
        if (const auto found = entries_.find(pattern); found != entries_.end()) {
          merge(found->second, value);
        } else {
          entries_.emplace(pattern, std::move(value));
        }
        again = (!is_fixed && learner_.learn(pattern)) || again;
      }
    }
  }

  PatternLearner learner_;
  Entries entries_;
  uint64_t rebuilds_ = 0;
  std::string shape_;
};

}  // namespace keyheat
