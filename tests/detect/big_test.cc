// When a key is big, and when it no longer is.
#include <gtest/gtest.h>

#include "exporter/alerts.h"
#include "tests/support/traffic.h"

namespace keyheat::test {
namespace {

using enum SizeObservation::Change;

SizeObservation text(uint32_t bytes, SizeObservation::Change change = kReplaced) {
  return {.bytes = bytes, .change = change, .type = KeyType::kString, .exact_bytes = true};
}
SizeObservation list(uint32_t elements, uint32_t bytes = 0, bool exact = true,
                     SizeObservation::Change change = kSeen) {
  return {.bytes = bytes,
          .elements = elements,
          .change = change,
          .type = KeyType::kList,
          .exact_bytes = exact && bytes > 0,
          .exact_elements = exact};
}

TEST(Big, ExceedingIsNeeded) {
  Traffic traffic;
  for (const uint32_t over : {0, 1}) {
    traffic.tell(fmt::format("s{}", over), text(10'240 + over));
    traffic.tell(fmt::format("e{}", over), list(3000 + over));
    traffic.tell(fmt::format("t{}", over), list(2, (1 << 20) + over));
  }
  EXPECT_EQ(traffic.verdicts(), "e1:elements s1:string_bytes t1:total_bytes");
}

TEST(Big, WhatEndsAFinding) {
  for (const auto& [observation, cause] : std::vector<std::pair<SizeObservation, std::string>>{
           {{.change = kDeleted}, "deleted"},
           {text(5), "overwritten"},
           {list(10), "shrunk"},
           {{.elements = 1000, .change = kRemoved}, "shrunk"},
           {{.elements = 100, .change = kTrimmed}, "shrunk"},
           {list(10, 0, false), ""},
           {{.elements = 999, .change = kRemoved}, ""},
           {{.change = kDeleted, .type = KeyType::kString}, ""}}) {
    Traffic traffic;
    traffic.tell("k", list(4000));
    traffic.wait(kSecond);
    traffic.tell("k", observation);
    const Report report = traffic.report();
    EXPECT_EQ(report.findings.current.size(), cause.empty() ? 1 : 0);
    EXPECT_EQ(report.ended.empty() ? "" : report.ended[0].ended_by, cause);
  }
}

TEST(Big, RenameFlushAndAge) {
  Traffic traffic;
  traffic.tell("old", text(20'000));
  traffic.tell("far", text(20'000), 3);
  traffic.tell("old", {.change = kRenamedFrom});
  traffic.tell("new", {.change = kRenamedTo});
  traffic.tell("far", {.change = kDeleted}, 0);
  EXPECT_EQ(traffic.verdicts(), "far:string_bytes new:string_bytes");
  traffic.flush(0);
  EXPECT_EQ(traffic.verdicts(), "far:string_bytes");
  traffic.wait(BigKeys::kLongestUnseen + 61 * kSecond);
  EXPECT_EQ(traffic.verdicts(), "");
}

TEST(Big, FactsFromTwoWorkersAreOrderedByPacketTime) {
  Traffic traffic;
  traffic.tell("deleted", {.change = kDeleted}, 0, kStart + kMillisecond);
  traffic.tell("kept", text(20'000), 0, kStart + kMillisecond);
  traffic.wait(kTick);
  traffic.tell("deleted", text(20'000), 0, kStart);
  traffic.tell("kept", {.change = kDeleted}, 0, kStart);
  EXPECT_EQ(traffic.verdicts(), "kept:string_bytes");
}

TEST(Big, LowerBoundsGrowthAndExpiry) {
  Traffic traffic;
  traffic.spread(5, 5 * kSecond,
                 [&](size_t page) { traffic.tell("k", list(static_cast<uint32_t>(4000 + page), 0, false)); });
  EXPECT_TRUE(traffic.worst().lower_bound);
  EXPECT_FALSE(traffic.worst().growing);
  traffic.spread(5, 5 * kSecond, [&](size_t push) {
    traffic.tell("k", list(static_cast<uint32_t>(5000 + push), 0, true, kGrown));
  });
  traffic.tell("k", {.expiry = SizeObservation::Expiry::kNone});
  const Finding finding = traffic.worst();
  EXPECT_FALSE(finding.lower_bound);
  EXPECT_EQ(finding.value, 5004);
  EXPECT_TRUE(advice_for(finding).starts_with("It keeps growing and has no expiry")) << advice_for(finding);
}

TEST(Big, ASwapOfDatabasesDeletesNothing) {
  Traffic traffic;
  traffic.tell("blob", text(20'000), kUnknownDatabase);
  traffic.flush(kNoDatabase);
  EXPECT_EQ(traffic.verdicts(), "blob:string_bytes");
}

TEST(Big, AQuietServersNewsGoesAheadOfAFlood) {
  Traffic traffic;
  for (int number = 0; number < 5000; ++number) traffic.tell(fmt::format("blob:{}", number), text(900'000));
  traffic.use(1, 0);
  traffic.tell("elsewhere", text(20'000));
  traffic.wait(kTick);
  EXPECT_EQ(std::ranges::count(traffic.analysis.take_events(), "elsewhere", &Finding::key), 1);
}

TEST(Big, AFloodGivesTheWorstOneAlertAndACount) {
  constexpr size_t kKeys = 100'000;
  Traffic traffic;
  traffic.use(1, 0);
  traffic.tell("elsewhere", text(900'000));
  traffic.use(0, 0);
  traffic.spread(2 * kKeys, 2 * kSecond, [&](size_t step) {
    traffic.tell(fmt::format("blob:{}", step % kKeys),
                 text(static_cast<uint32_t>(20'000 + step % kKeys * 7919 % kKeys)));
  });
  const Findings findings = traffic.report().findings;
  EXPECT_EQ(findings.current.size() + findings.omitted, kKeys + 1);
  EXPECT_EQ(findings.current.back().value, 20'000 + kKeys - 999);
  EXPECT_EQ(alerts_of(findings.current, "host", {}).size(), 2);
  EXPECT_LT(traffic.analysis.take_events().size(), 50 * BigKeys::kMaxNewsInATick);
}

}  // namespace
}  // namespace keyheat::test
