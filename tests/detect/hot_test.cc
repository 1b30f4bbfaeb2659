// When a key is hot, how badly, and because of whom.
#include <gtest/gtest.h>

#include "tests/support/traffic.h"

namespace keyheat::test {
namespace {

constexpr const char* kNoShare = "hot: {share: off}\n";

void steady(Traffic& traffic, size_t hot_rate, size_t other_rate, Nanos seconds) {
  const size_t rate = hot_rate + other_rate;
  traffic.spread(rate * static_cast<size_t>(seconds), seconds * kSecond, [&](size_t step) {
    const bool is_hot = (step + 1) * hot_rate / rate != step * hot_rate / rate;
    traffic.get(is_hot ? "k" : fmt::format("other{}", step));
  });
}

TEST(Hot, ReachingAThresholdIsEnoughAndOneLessIsNot) {
  for (const size_t short_by : {0, 1}) {
    Traffic traffic(kNoShare);
    traffic.wait(437 * kMillisecond);
    traffic.spread(3 * (3000 - short_by), 3 * kSecond, [&](size_t /*step*/) { traffic.get("a"); });
    traffic.spread(500 - short_by, 900 * kMillisecond, [&](size_t /*step*/) { traffic.get("b", 5, true); });
    traffic.spread(10, 900 * kMillisecond,
                   [&](size_t /*step*/) { traffic.get("c", static_cast<uint32_t>((1 << 20) - short_by)); });
    EXPECT_EQ(traffic.findings(), short_by == 0 ? "a:qps b:misses c:bandwidth" : "");
  }
}

TEST(Hot, FoundInTheTickOfTheCrossingAmidDistinctKeys) {
  Traffic traffic("rules: [{key: rare, count: 20, window: 2s}]");
  steady(traffic, 0, 200'000, 1);
  Nanos crossed_at = 0;
  traffic.spread(300'000, kSecond, [&](size_t step) {
    traffic.get(step % 75 == 0 ? "k" : fmt::format("more{}", step));
    if (step % 15'000 == 0) traffic.get("rare");
    if (step == size_t{2999} * 75) crossed_at = traffic.now;
    ASSERT_TRUE(crossed_at == 0 || traffic.now <= crossed_at + kTick || traffic.analysis.changes() > 0);
  });
  EXPECT_EQ(traffic.findings(), "k:qps rare:rule");
  EXPECT_NEAR(to_seconds(traffic.analysis.take_events().at(0).first_seen - crossed_at), 0, 0.011);
}

TEST(Hot, Share) {
  Traffic traffic;
  steady(traffic, 600, 1500, 2);
  EXPECT_EQ(traffic.findings(), "");
  steady(traffic, 600, 1000, 2);
  EXPECT_EQ(traffic.findings(), "k:share");

  Traffic quiet;
  steady(quiet, 499, 0, 2);
  Traffic client_side("", {.is_live = true, .side = Side::kClient});
  steady(client_side, 600, 0, 2);
  Traffic lossy;
  lossy.health[Stat::kKernelBuffer] = 1;
  steady(lossy, 600, 0, 1);
  EXPECT_EQ(quiet.findings() + client_side.findings() + lossy.findings(), "");
}

TEST(Hot, HeldWithoutFlappingAndThenEnded) {
  Traffic traffic(kNoShare);
  for (int burst = 0; burst < 3; ++burst) {
    steady(traffic, 4000, 0, 1);
    traffic.wait(59 * kSecond);
    EXPECT_EQ(traffic.findings(), "k:qps");
  }
  traffic.wait(2 * kSecond);
  EXPECT_EQ(traffic.findings(), "");
  const FindingEvents events = traffic.analysis.take_events();
  ASSERT_EQ(events.size(), 2);
  EXPECT_EQ(events[1].ended_by, "cooled");
  EXPECT_EQ(events[1].value, 4000);
  EXPECT_EQ(events[1].severity, Severity::kInfo);
}

TEST(Hot, AFileKeepsEachEpisodeWithItsOwnClientsAndHighestSeverity) {
  Traffic traffic("hot: {qps: 300, share: off}", {});
  traffic.use(0, 1);
  steady(traffic, 500, 0, 12);
  traffic.jump(3 * 3600 * kSecond);
  traffic.use(0, 2);
  steady(traffic, 900, 0, 2);
  const std::vector<Finding> findings = traffic.report().findings.current;
  ASSERT_EQ(findings.size(), 2);
  for (size_t index = 0; index < 2; ++index) {
    const Finding& finding = findings[index];
    EXPECT_EQ(finding.severity, index == 0 ? Severity::kWarning : Severity::kInfo);
    EXPECT_EQ(finding.value, index == 0 ? 500 : 900);
    EXPECT_NEAR(to_seconds(finding.last_seen - finding.first_seen), index == 0 ? 12 : 2, 0.7);
    ASSERT_EQ(finding.clients().size(), 1);
    EXPECT_EQ(finding.clients()[0].address.text(), index == 0 ? "1.0.0.0" : "2.0.0.0");
  }
}

TEST(Hot, ALiveFindingNamesWhoDoesItNowAndWhoDidOverTheEpisode) {
  Traffic traffic("hot: {qps: 300, share: off}");
  traffic.use(0, 1, "before");
  steady(traffic, 1000, 0, 30);
  traffic.use(0, 1, "now");
  steady(traffic, 400, 0, 10);
  const Finding finding = traffic.worst();
  ASSERT_EQ(finding.clients().size(), 1);
  EXPECT_EQ(finding.leading_client()->info.name, "now");
  EXPECT_EQ(finding.episode_clients.at(0).info.name, "before");
  EXPECT_NEAR(finding.episode_clients.at(0).share, 30.0 / 34, 0.01);
  traffic.wait(5 * kSecond);
  EXPECT_EQ(traffic.worst().leading_client()->info.name, "before");
  EXPECT_EQ(traffic.report().servers.at(0).clients.size(), 2);
}

TEST(Hot, TheWorstEndedFindingsOutlastAnyNumberOfLesserOnes) {
  Traffic traffic("hot: {qps: 100, share: off}\nhold: 1s");
  steady(traffic, 200, 0, 12);
  traffic.wait(5 * kSecond);
  for (int blip = 0; blip < 150; ++blip) {
    for (int count = 0; count < 100; ++count) traffic.get(fmt::format("blip{}", blip));
    traffic.wait(3 * kSecond);
  }
  const std::deque<Finding> ended = traffic.report().ended;
  EXPECT_EQ(ended.size(), FindingLog::kMaxEnded);
  EXPECT_EQ(ended.front().name, "blip149");
  EXPECT_EQ(ended.back().name, "k");
}

TEST(Hot, Severity) {
  const std::string rules = "hot: {qps: 300, share: off}";
  Traffic always_busy(rules);
  steady(always_busy, 400, 5000, 15);
  EXPECT_EQ(always_busy.worst().severity, Severity::kInfo);

  Traffic dominant(rules);
  steady(dominant, 400, 1000, 9);
  EXPECT_EQ(dominant.worst().severity, Severity::kInfo);
  steady(dominant, 400, 1000, 3);
  EXPECT_EQ(dominant.worst().severity, Severity::kWarning);

  for (const bool slows : {false, true}) {
    Traffic burst(rules);
    steady(burst, 100, 5000, 5);
    if (slows) burst.latency = 5 * kMillisecond;
    steady(burst, 400, 5000, 12);
    EXPECT_EQ(burst.worst().severity, slows ? Severity::kCritical : Severity::kWarning);
  }
}

TEST(Hot, RulesIgnoresAndServers) {
  Traffic traffic(R"(
rules: [{prefix: "p:", count: 5, window: 1s}, {prefix: "p:long:", count: 50, window: 1s}, {key: "p:long:x", count: 2, window: 1s}]
ignore: [{prefix: "p:lock"}]
servers: [{match: "*:1, *:6380", hot: {qps: 10}}])");
  for (int round = 0; round < 10; ++round) {
    for (const char* key : {"p:a", "p:long:a", "p:long:x", "p:lock", "q"}) traffic.get(key);
  }
  traffic.use(1, 0);
  for (int round = 0; round < 10; ++round) traffic.get("r");
  EXPECT_EQ(traffic.findings(), "p:a:rule p:long:x:rule r:qps");
}

TEST(Hot, ARuleIsExactAmidMoreKeysThanCounters) {
  Traffic traffic("rules: [{prefix: '', count: 20, window: 2s}]");
  traffic.spread(400'000, 1900 * kMillisecond, [&](size_t step) {
    traffic.get(fmt::format_int(step).c_str());
    if (step % 40'000 < 2) traffic.get("hot");
    if (step % 21'100 == 0) traffic.get("warm");
  });
  EXPECT_EQ(traffic.findings(), "hot:rule");
}

TEST(Hot, TheCulpritIsNamedAmongManyClients) {
  Traffic traffic(kNoShare);
  traffic.spread(10'000, 2 * kSecond, [&](size_t step) {
    traffic.use(0, step % 10 < 6 ? 1 : static_cast<uint32_t>(100 + step % 997));
    traffic.add({.key = "k", .command = find_command("incr").id, .op = Op::kWrite});
  });
  const Finding finding = traffic.worst();
  EXPECT_EQ(finding.clients().at(0).address.text(), "1.0.0.0");
  EXPECT_NEAR(finding.clients().at(0).share, 0.6, 0.01);
  EXPECT_EQ(finding.commands.at(0).command, "incr");
  EXPECT_EQ(advice_for(finding).code, "batch_increments");
}

TEST(Hot, ASlowTransferIsNoBandwidthBurst) {
  Traffic traffic;
  traffic.add({.key = "k", .bytes_out = 100 << 20, .seconds = 60, .op = Op::kRead});
  EXPECT_EQ(traffic.findings(), "");
}

TEST(Hot, OneSampleWindowIsNoFinding) {
  Traffic traffic(kNoShare, {.is_live = true, .sample = 0.1});
  for (int count = 0; count < 1000; ++count) traffic.get("k");
  EXPECT_EQ(traffic.findings(), "");
  traffic.wait(5 * kSecond);
  steady(traffic, 600, 0, 3);
  EXPECT_NEAR(traffic.worst().value, 6000, 100);
}

}  // namespace
}  // namespace keyheat::test
