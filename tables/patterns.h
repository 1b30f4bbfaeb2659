// One server's load by key pattern. Counts are exact: patterns only ever merge.
#pragma once

#include "core/key_name.h"
#include "tables/counts.h"
#include "tables/pattern_table.h"
#include "tables/windowed.h"

namespace keyheat {

class Patterns {
 public:
  static constexpr size_t kMaxPatterns = kMaxPatternsInTable;
  static constexpr std::string_view kOverflow = kOverflowPattern;

  struct Summary {
    std::string pattern;
    KeyCounts counts;

    bool is_one_key() const { return pattern.find('*') == std::string::npos && pattern != kOverflow; }
  };

  // The user's own patterns, which come first.
  void set_globs(std::vector<std::string> globs);

  // Stands for a key's pattern, until patterns merge or end. 0 is never current.
  using Memo = uint32_t;
  bool is_current(Memo memo) const { return memo - first_memo_ < memos_; }
  // `room` is this server's part of the limit on the patterns of all.
  Memo memo_of(std::string_view name, TimeBucket bucket, size_t room) {
    name = known_part(name);
    const uint64_t hash = digit_blind_hash(name);
    Cached& cached = cache_[hash % cache_.size()];
    if (cached.hash == hash && is_current(cached.memo)) [[likely]] {
      return cached.memo;
    }
    const Memo memo = look_up(name, bucket, room);
    if (cache_names_) cached = {hash, memo};
    return memo;
  }
  void add(Memo memo, const KeyCounts& counts, TimeBucket bucket) {
    by_memo_[memo - first_memo_]->at(bucket) += counts;
  }
  void forget_idle(TimeBucket now);

  std::string pattern_of(std::string_view name) const { return table_.learner().pattern_of(name); }
  std::vector<Summary> leaders(TimeBucket now, size_t top) const;
  KeyCounts counts_of(const std::string& pattern, TimeBucket now) const {
    const auto found = table_.entries().find(pattern);
    return found == table_.entries().end() ? KeyCounts() : found->second.sum(now);
  }
  size_t size() const { return table_.entries().size(); }

 private:
  struct Counts : Windowed<KeyCounts> {
    Memo memo = 0;
  };
  struct Cached {
    uint64_t hash = 0;
    Memo memo = 0;
  };

  Memo look_up(std::string_view name, TimeBucket bucket, size_t room);
  void outdate_memos();

  Memo first_memo_ = 1;
  uint32_t memos_ = 0;
  std::vector<Counts*> by_memo_;
  std::array<Cached, 256> cache_{};
  bool cache_names_ = true;
  PatternTable<Counts> table_;
};

}  // namespace keyheat
