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
    traffic.observe(fmt::format("s{}", over), text(10'240 + over));
    traffic.observe(fmt::format("e{}", over), list(3000 + over));
    traffic.observe(fmt::format("t{}", over), list(2, (1 << 20) + over));
  }
  EXPECT_EQ(traffic.findings(), "e1:elements s1:string_bytes t1:total_bytes");
}

TEST(Big, WhatEndsAFinding) {
  for (const auto& [observation, cause] : std::vector<std::pair<SizeObservation, std::string>>{
           {{.change = kDeleted}, "deleted"},
           {text(5), "overwritten"},
           {list(10), "shrunk"},
           {{.elements = 1000, .change = kRemoved}, "shrunk"},
           {{.elements = 100, .change = kTrimmed}, "shrunk"},
           {{.change = kUnknownWrite}, "modified"},
           {list(10, 0, false), ""},
           {{.elements = 999, .change = kRemoved}, ""},
           {{.change = kDeleted, .type = KeyType::kString}, ""}}) {
    Traffic traffic;
    traffic.observe("k", list(4000));
    traffic.wait(kSecond);
    traffic.observe("k", observation);
    const Report report = traffic.report();
    EXPECT_EQ(report.findings.current.size(), cause.empty() ? 1 : 0);
    EXPECT_EQ(report.ended.empty() ? "" : report.ended[0].ended_by, cause);
  }
}

TEST(Big, RenameFlushAndAge) {
  Traffic traffic;
  traffic.observe("old", text(20'000));
  traffic.observe("far", text(20'000), 3);
  traffic.observe("old", {.change = kRenamedFrom});
  traffic.observe("new", {.change = kRenamedTo});
  traffic.observe("far", {.change = kDeleted}, 0);
  EXPECT_EQ(traffic.findings(), "far:string_bytes new:string_bytes");
  traffic.flush(0);
  EXPECT_EQ(traffic.findings(), "far:string_bytes");
  traffic.wait(BigKeys::kMaxAge + 61 * kSecond);
  EXPECT_EQ(traffic.findings(), "");
}

TEST(Big, ObservationsFromTwoWorkersAreOrderedByPacketTime) {
  Traffic traffic;
  traffic.observe("deleted", {.change = kDeleted}, 0, kStart + kMillisecond);
  traffic.observe("kept", text(20'000), 0, kStart + kMillisecond);
  traffic.wait(kTick);
  traffic.observe("deleted", text(20'000), 0, kStart);
  traffic.observe("kept", {.change = kDeleted}, 0, kStart);
  EXPECT_EQ(traffic.findings(), "kept:string_bytes");
}

TEST(Big, LowerBoundsGrowthAndExpiry) {
  Traffic traffic;
  traffic.spread(5, 5 * kSecond, [&](size_t page) {
    traffic.observe("k", list(static_cast<uint32_t>(4000 + page), 0, false));
  });
  EXPECT_TRUE(traffic.worst().lower_bound);
  EXPECT_FALSE(traffic.worst().growing);
  traffic.spread(5, 5 * kSecond, [&](size_t push) {
    traffic.observe("k", list(static_cast<uint32_t>(5000 + push), 0, true, kPushed));
  });
  traffic.observe("k", {.expiry = SizeObservation::Expiry::kNone});
  const Finding finding = traffic.worst();
  EXPECT_FALSE(finding.lower_bound);
  EXPECT_EQ(finding.value, 5004);
  EXPECT_TRUE(advice_for(finding).lead.starts_with("It keeps growing and has no expiry"));
}

TEST(Big, AJumpOfTheClockEndsFindingsBeforeTheirServerIsFreed) {
  for (const Nanos pause : {7200 * kSecond, 7301 * kSecond + kTick, 86'400 * kSecond}) {
    Traffic traffic("hold: 1h");
    traffic.observe("blob", text(20'000));
    for (int count = 0; count < 3000; ++count) traffic.get("hot");
    traffic.jump(pause);
    const Report report = traffic.report();
    EXPECT_TRUE(report.findings.current.empty());
    EXPECT_EQ(std::ranges::count(report.ended, "blob", &Finding::name), 1);
  }
}

constexpr SizeObservation kOneMember{
    .elements = 1, .change = kAdded, .type = KeyType::kSet, .exact_elements = true};

TEST(Big, WritesAddUpOnlyWhereNoneCanBeMissed) {
  const auto after_adds = [](Traffic& traffic, const auto& midway) {
    for (int count = 0; count < 4000; ++count) {
      traffic.observe("k", kOneMember);
      if (count == 2000) midway();
    }
    return traffic.findings();
  };
  Traffic whole("hot: {qps: off, share: off}");
  EXPECT_EQ(after_adds(whole, [] {}), "k:elements");
  EXPECT_EQ(whole.worst().value, 4000);
  EXPECT_TRUE(whole.worst().lower_bound);

  Traffic lossy("hot: {qps: off, share: off}");
  EXPECT_EQ(after_adds(lossy,
                       [&] {
                         lossy.health[Stat::kGapBytes] = 1;
                         lossy.wait(kTick);
                       }),
            "");
  Traffic client_side("hot: {qps: off}", {.is_live = true, .side = Side::kClient});
  EXPECT_EQ(after_adds(client_side, [] {}), "");
}

TEST(Big, AKeyThatHasExpiredIsNotAddedTo) {
  Traffic traffic;
  traffic.observe("k", {.elements = 4000, .change = kSeen, .type = KeyType::kSet, .exact_elements = true});
  traffic.observe("k", {.ttl_seconds = 5, .expiry = SizeObservation::Expiry::kSet});
  traffic.wait(4 * kSecond);
  traffic.observe("k", kOneMember);
  EXPECT_EQ(traffic.worst().value, 4001);
  traffic.wait(kSecond);
  traffic.observe("k", kOneMember);
  EXPECT_EQ(traffic.findings(), "");
  EXPECT_EQ(traffic.report().ended.at(0).ended_by, "expired");
}

TEST(Big, ALongTtlIsNoDeadline) {
  Traffic traffic;
  traffic.observe("k", list(4000));
  traffic.observe("k", {.ttl_seconds = SizeObservation::kLongTtl, .expiry = SizeObservation::Expiry::kSet});
  for (int step = 0; step < 40; ++step) {
    traffic.jump(1800 * kSecond);
    traffic.observe("k", list(4000));
  }
  EXPECT_EQ(traffic.findings(), "k:elements");
  EXPECT_TRUE(traffic.report().ended.empty());
}

TEST(Big, OverwritingEndsAFindingOnlyWhenTheBytesAreLikelyGone) {
  const auto hash = [](uint32_t elements) {
    return SizeObservation{.bytes = 2 << 20,
                           .elements = elements,
                           .change = kSeen,
                           .type = KeyType::kHash,
                           .exact_bytes = true,
                           .exact_elements = true};
  };
  Traffic traffic;
  traffic.observe("many", hash(1000));
  traffic.observe("one", hash(1));
  for (const char* key : {"many", "one"})
    traffic.observe(
        key, {.bytes = 2, .written = 1, .change = kAdded, .type = KeyType::kHash, .exact_elements = true});
  EXPECT_EQ(traffic.findings(), "many:total_bytes");
}

TEST(Big, AQuietServersEventGoesAheadOfAFlood) {
  Traffic traffic;
  for (int number = 0; number < 5000; ++number)
    traffic.observe(fmt::format("blob:{}", number), text(900'000));
  traffic.use(1, 0);
  traffic.observe("elsewhere", text(20'000));
  traffic.wait(kTick);
  EXPECT_EQ(std::ranges::count(traffic.analysis.take_events(), "elsewhere", &Finding::name), 1);
}

TEST(Big, AFloodGivesTheWorstOneAlertAndACount) {
  constexpr size_t kKeys = 100'000;
  Traffic traffic;
  traffic.use(1, 0);
  traffic.observe("elsewhere", text(900'000));
  traffic.use(0, 0);
  traffic.spread(2 * kKeys, 2 * kSecond, [&](size_t step) {
    traffic.observe(fmt::format("blob:{}", step % kKeys),
                    text(static_cast<uint32_t>(20'000 + step % kKeys * 7919 % kKeys)));
  });
  const Findings findings = traffic.report().findings;
  EXPECT_EQ(findings.current.size() + findings.omitted, kKeys + 1);
  EXPECT_EQ(findings.current.back().value, 20'000 + kKeys - 999);
  EXPECT_EQ(alerts_of(findings.current, "host", "", {}).size(), 2);
  EXPECT_LT(traffic.analysis.take_events().size(), 50 * BigKeys::kMaxEventsPerTick);
}

}  // namespace
}  // namespace keyheat::test
