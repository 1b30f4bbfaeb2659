// Keeping the counters within their bounds.
#include "detect/rule_counters.h"

#include "tables/cutoffs.h"

namespace keyheat {

void RuleCounters::make_room(size_t keys, Nanos now, Health& health) {
  if (counters_.size() + keys > kMaxCounters || cells_ > kMaxCells) {
    forget_old(now);
    const size_t room = cells_ > kMaxCells ? counters_.size() / 2 : kMaxCounters / 2;
    const auto progress = [](const Counter& counter) {
      return static_cast<uint64_t>(counter.sum.total() / counter.threshold * 1e6);
    };
    Cutoffs cutoffs;
    for (const auto& [hash, counter] : counters_) cutoffs.count(0, progress(counter));
    cutoffs.settle(room);
    health[Stat::kRuleCounterLimit] += absl::erase_if(
        counters_, [&](const auto& entry) { return !cutoffs.takes(0, progress(entry.second)); });
    cells_ = 0;
  }
}

RuleCounters::Counter& RuleCounters::counter(uint64_t key_hash, const Rule& rule) {
  Counter& counter = counters_[key_hash];
  const Nanos length = rule.window / SlidingSum::kWindow;
  if (counter.step_length != length) counter = {{}, length};
  counter.threshold = rule.count;
  return counter;
}

RuleCounters::Counter* RuleCounters::find(uint64_t key_hash) {
  const auto found = counters_.find(key_hash);
  return found == counters_.end() ? nullptr : &found->second;
}

void RuleCounters::forget_old(Nanos now) {
  cells_ = 0;
  for (auto entry = counters_.begin(); entry != counters_.end();) {
    Counter& counter = entry->second;
    counter.sum.forget_old(step_of(now, counter.step_length));
    cells_ += counter.sum.cells();
    counter.sum.cells() == 0 ? counters_.erase(entry++) : void(++entry);
  }
}

}  // namespace keyheat
