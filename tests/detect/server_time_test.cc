// Who is charged with a server's time, and who is only waiting.
#include <gtest/gtest.h>

#include "tests/support/event_loop.h"

namespace keyheat::test {
namespace {

const std::string kNoHotKeys = "hot: {qps: off, share: off}";

std::string slow_findings(const Report& report) {
  std::vector<std::string> all;
  for (const Finding& finding : report.findings.current) {
    if (!finding.slow) continue;
    all.push_back(fmt::format("{}:{}:{}:{}", finding.info().name, finding.slow->cause.command, finding.name,
                              finding.clients().empty() ? "" : finding.clients().front().info.name));
  }
  std::ranges::sort(all);
  return fmt::format("{}", fmt::join(all, " "));
}

Report settled(Traffic& traffic) {
  traffic.wait(3 * kSecond);
  return traffic.report();
}

Finding find(const Report& report, Reason reason) {
  const auto found = std::ranges::find(report.findings.current, reason, &Finding::reason);
  return found == report.findings.current.end() ? throw std::runtime_error("no such finding") : *found;
}

TEST(ServerTime, EachSlowCommandGetsItsOwnTimeAndBystandersNone) {
  std::mt19937 random(7);
  for (int round = 0; round < 6; ++round) {
    Traffic traffic(kNoHotKeys);
    EventLoop loop(traffic);
    loop.add_readers(8);
    loop.add({"sessions", "del", "gone", 2 * kMicrosecond, 5 * kMillisecond});
    loop.add({"tags", "smembers", "small", 2 * kMicrosecond, 5 * kMillisecond});
    std::vector<const Caller*> slow;
    for (const char* command : {"sort", "keys", "lrem", "sinter"}) {
      const Nanos cost = (600 * kMicrosecond) << (random() % 7);
      slow.push_back(
          &loop.add({command, command, command, cost, cost * static_cast<Nanos>(4 + random() % 20)}));
    }
    loop.run(10 * kSecond);
    const TimeSummary time = settled(traffic).servers.at(0).time;
    Nanos total = 0;
    for (const Caller* caller : slow) {
      SCOPED_TRACE(fmt::format("round {}, {} ns a call", round, caller->cost));
      const auto ratio = [&](Nanos measured) { return to_seconds(measured) / to_seconds(caller->spent); };
      EXPECT_NEAR(ratio(TimeSummary::of(time.commands, caller->command)), 1, 0.15);
      EXPECT_EQ(TimeSummary::of(time.keys, caller->key), TimeSummary::of(time.commands, caller->command));
      total += caller->spent;
    }
    EXPECT_EQ(TimeSummary::of(time.commands, "get") + TimeSummary::of(time.commands, "smembers"), 0);
    EXPECT_LT(TimeSummary::of(time.commands, "del"), total / 100);
  }
}

TEST(ServerTime, TheCulpritIsCriticalAndItsVictimPointsToIt) {
  Traffic traffic("slow: {stall: off}");
  EventLoop loop(traffic);
  loop.add_readers(40, "hot");
  loop.run(4 * kSecond);
  loop.add({"report-cron", "sort", "feed:all", 20 * kMillisecond, 10 * kMillisecond});
  loop.run(5 * kSecond);
  EXPECT_EQ(find(traffic.report(), Reason::kServerTime).severity, Severity::kInfo);
  loop.run(8 * kSecond);
  const Report report = traffic.report();
  EXPECT_EQ(slow_findings(report), "server_time:sort:feed:all:report-cron");
  const Finding culprit = report.findings.current.front();
  EXPECT_EQ(culprit.severity, Severity::kCritical);
  EXPECT_NEAR(culprit.value, 0.66, 0.1);
  EXPECT_EQ(advice_for(culprit).code, "keep_sorted");
  const SlowSums sums = culprit.slow.value_or(SlowSums());
  EXPECT_NEAR(sums.waiting_seconds / static_cast<double>(sums.waiting_commands), 0.019, 0.003);
  EXPECT_NEAR(static_cast<double>(sums.waiting_commands) / static_cast<double>(sums.calls), 40, 4);
  const Finding victim = find(report, Reason::kQps);
  EXPECT_EQ(victim.severity, Severity::kWarning);
  EXPECT_EQ(victim.waits_for.value_or(Wait()).cause.key, "feed:all");
  EXPECT_EQ(advice_for(victim).code, "see_slow_finding");
}

TEST(ServerTime, ASteadyLoadThatNobodyWaitsForPagesNobody) {
  Traffic traffic;
  EventLoop loop(traffic);
  loop.add({"batch", "sort", "feed", 20 * kMillisecond, 20 * kMillisecond});
  loop.run(30 * kSecond);
  EXPECT_EQ(traffic.worst().severity, Severity::kInfo);
  traffic.analysis.set_rules(parse_rules("ignore: [{key: feed}]", "rules"));
  loop.run(10 * kSecond);
  EXPECT_EQ(traffic.findings(), "");
}

TEST(ServerTime, AStallIsACommandsOnlyIfItExplainsIt) {
  Traffic traffic(kNoHotKeys);
  EventLoop loop(traffic);
  loop.add_readers(4);
  loop.add({"queue", "evalsha", "jobs", 20 * kMicrosecond, 0});
  loop.add({"sessions", "del", "gone", 2 * kMicrosecond, 0});
  loop.run(kSecond);
  loop.stall(200 * kMillisecond);
  loop.run(kSecond);
  EXPECT_EQ(slow_findings(traffic.report()), "stall:::");
  EXPECT_EQ(traffic.worst().severity, Severity::kInfo);
  EXPECT_NEAR(to_seconds(traffic.report().servers.at(0).time.unattributed), 0.2, 0.02);

  loop.add({"admin", "del", "huge", 70 * kMillisecond, 0, 1});
  loop.add({"backup", "bgsave", "", 90 * kMillisecond, kMillisecond * 400, 1});
  loop.run(2 * kSecond);
  EXPECT_EQ(slow_findings(traffic.report()), "stall::: stall:del:huge:admin");
  loop.stall(60 * kMillisecond);
  loop.run(kSecond);
  EXPECT_EQ(traffic.worst().subject, Subject::kServer);
  EXPECT_GE(traffic.worst().severity, Severity::kWarning);
  traffic.jump(70 * kSecond);
  EXPECT_EQ(traffic.findings(), "");
}

TEST(ServerTime, ADelOfAKeyKnownToBeBigIsBlamedAmongQuickOnes) {
  Traffic traffic(kNoHotKeys);
  EventLoop loop(traffic);
  loop.add({"app", "del", "gone", 2 * kMicrosecond, kMillisecond});
  loop.run(kSecond);
  traffic.observe("huge",
                  {.elements = 900'000, .change = SizeObservation::Change::kSeen, .type = KeyType::kSet});
  loop.run(kSecond);
  loop.add({"app", "del", "huge", 300 * kMillisecond, 0, 1});
  loop.run(kSecond);
  EXPECT_EQ(slow_findings(settled(traffic)), "stall:del:huge:app");
}

TEST(ServerTime, TheClientSideNeedsRepeatedEvidence) {
  Traffic traffic(kNoHotKeys, {.is_live = true, .side = Side::kClient});
  EventLoop loop(traffic, 2 * kMillisecond);
  loop.add_readers(2);
  loop.add({"queue", "evalsha", "jobs", 20 * kMicrosecond, 0});
  loop.hide("elsewhere");
  loop.add({"elsewhere", "keys", "", 60 * kMillisecond, 60 * kMillisecond, 60});
  loop.add({"admin", "del", "huge", 200 * kMillisecond, kSecond, 1});
  loop.run(10 * kSecond);
  EXPECT_EQ(slow_findings(traffic.report()), "");
  loop.add({"cron", "sort", "feed", 30 * kMillisecond, 60 * kMillisecond});
  loop.run(10 * kSecond);
  const Report report = traffic.report();
  EXPECT_EQ(slow_findings(report), "server_time:sort:feed:cron");
  EXPECT_EQ(report.servers.at(0).time_limit, TimeLimit::kClientSide);
}

TEST(ServerTime, ASlowNetworkIsNotASlowCommand) {
  for (const bool has_cheap_calls : {false, true}) {
    Traffic traffic(kNoHotKeys);
    EventLoop loop(traffic, has_cheap_calls ? 70 * kMillisecond : 1500 * kMicrosecond);
    if (has_cheap_calls) loop.add_readers(1);
    loop.add({"queue", "evalsha", "jobs", 20 * kMicrosecond, has_cheap_calls ? kSecond : 0});
    loop.run(10 * kSecond);
    EXPECT_EQ(slow_findings(settled(traffic)), "");
  }
}

TEST(ServerTime, SamplingAndLossBlameNobody) {
  for (const bool is_sampled : {false, true}) {
    Traffic traffic(kNoHotKeys, {.is_live = true, .sample = is_sampled ? 0.1 : 1});
    EventLoop loop(traffic);
    loop.add_readers(2);
    loop.run(kSecond);
    loop.add({"admin", "del", "huge", 80 * kMillisecond, 0, 1});
    traffic.health[Stat::kKernelBuffer] = is_sampled ? 0 : 1;
    loop.run(kSecond);
    const Report report = settled(traffic);
    EXPECT_EQ(slow_findings(report), "");
    EXPECT_EQ(report.servers.at(0).time_limit, is_sampled ? TimeLimit::kSampled : TimeLimit::kLoss);
  }
}

TEST(ServerTime, AServerThatAnswersOutOfTurnIsRecognised) {
  Traffic traffic(kNoHotKeys);
  traffic.spread(4000, 4 * kSecond, [&](size_t step) {
    traffic.call(find_command("get"), "k", traffic.now - 50 * kMicrosecond);
    if (step % 100 == 99) traffic.call(find_command("sort"), "feed", traffic.now - 80 * kMillisecond);
  });
  const Report report = settled(traffic);
  EXPECT_EQ(report.servers.at(0).time_limit, TimeLimit::kOutOfTurn);
  EXPECT_EQ(slow_findings(report), "");
}

TEST(ServerTime, EndlessKeysAndClientsStayBounded) {
  Traffic traffic;
  traffic.spread(20'000, 40 * kSecond, [&](size_t step) {
    traffic.use(0, static_cast<uint32_t>(step));
    traffic.call(find_command("sort"), fmt::format("feed:{}", step), traffic.now - kMillisecond);
    traffic.call(find_command("get"), "k", traffic.now);
  });
  const TimeSummary time = settled(traffic).servers.at(0).time;
  EXPECT_LE(std::max(time.keys.size(), time.clients.size()), ServerTime::kMaxRows);
  EXPECT_EQ(time.patterns.at(0).name, "feed:*");
  EXPECT_EQ(time.patterns.at(0).time, time.commands.at(0).time);
}

}  // namespace
}  // namespace keyheat::test
