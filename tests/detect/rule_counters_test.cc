// Which counters give way at the limit.
#include "detect/rule_counters.h"

#include <gtest/gtest.h>

#include "tests/support/traffic.h"

namespace keyheat::test {
namespace {

TEST(RuleCounters, ThoseFurthestFromTheirOwnThresholdGo) {
  RuleCounters counters;
  Health health;
  const auto count = [&](uint64_t key, double threshold, double accesses) {
    Rule rule;
    rule.count = threshold;
    rule.window = kSecond;
    RuleCounters::Counter& counter = counters.counter(hash_words(key, 1), rule);
    counter.sum.add(step_of(kStart, counter.step_length), accesses);
  };
  count(0, 5, 4);
  for (uint64_t key = 1; key < RuleCounters::kMaxCounters; ++key) count(key, 10'000, 50);
  counters.make_room(1, kStart, health);
  EXPECT_GT(health[Stat::kRuleCounterLimit], 0U);
  EXPECT_NE(counters.find(hash_words(0, 1)), nullptr);
}

}  // namespace
}  // namespace keyheat::test
