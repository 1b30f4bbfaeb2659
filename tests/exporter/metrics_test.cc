// What a scrape holds, and how it is shared.
#include "exporter/metrics.h"

#include <absl/strings/str_split.h>
#include <gtest/gtest.h>

#include <set>

#include "exporter/json.h"
#include "exporter/shared_body.h"
#include "tests/support/traffic.h"

namespace keyheat::test {
namespace {

std::vector<std::string> lines_of(const Report& report, std::string_view start) {
  std::vector<std::string> lines = absl::StrSplit(metrics_text(report, {}, "1"), '\n');
  std::erase_if(lines, [&](const std::string& line) { return !line.starts_with(start); });
  return lines;
}

Report busy_servers(uint16_t servers) {
  Traffic traffic;
  for (uint16_t server = 0; server < servers; ++server) {
    traffic.use(server, 0);
    for (CommandId command = 1; command <= 20; ++command)
      traffic.add({.key = "k", .command = command, .op = Op::kRead});
  }
  return traffic.report();
}

TEST(Metrics, EachFamilyIsDescribedOnceAndItsSeriesStayTogether) {
  std::set<std::string> families;
  std::string family;
  for (const std::string& line : lines_of(busy_servers(3), "")) {
    if (line.starts_with("# TYPE ")) {
      family = line.substr(7, line.rfind(' ') - 7);
      ASSERT_TRUE(families.insert(family).second) << line;
    }
    ASSERT_TRUE(line.empty() || line.starts_with('#') || line.starts_with(family)) << line;
  }
  EXPECT_TRUE(families.contains("keyheat_commands_total"));
}

TEST(Metrics, ManyServersGetOneHistogramEach) {
  EXPECT_EQ(lines_of(busy_servers(kMaxDetailedServers), "keyheat_command_duration_seconds_count").size(),
            20 * kMaxDetailedServers);
  const Report many = busy_servers(100);
  const std::vector<std::string> counts = lines_of(many, "keyheat_command_duration_seconds_count");
  ASSERT_EQ(counts.size(), 100);
  EXPECT_TRUE(counts[0].ends_with("} 20")) << counts[0];
  EXPECT_LT(lines_of(many, "keyheat_").size(), 100 * 40);
}

TEST(Metrics, AFindingKeepsOneSeriesWhileItsSizeChanges) {
  Traffic traffic;
  std::set<std::string> series;
  for (uint32_t second = 1; second <= 5; ++second) {
    traffic.spread(20, kSecond, [&](size_t /*step*/) { traffic.get("blob", second << 20); });
    for (const std::string& line : lines_of(traffic.report(), "keyheat_finding_info")) series.insert(line);
  }
  ASSERT_EQ(series.size(), 1);
  EXPECT_NE(series.begin()->find("advice_code=\"cache_large_value\""), std::string::npos);
}

TEST(Metrics, UnderASampleCountsStayAsSeenAndRatesAreScaledOnce) {
  Traffic traffic("", {.is_live = true, .sample = 0.25});
  traffic.spread(900, 900 * kMillisecond, [&](size_t /*step*/) { traffic.get("k"); });
  const Report report = traffic.report();
  EXPECT_TRUE(lines_of(report, "keyheat_commands_total").at(0).ends_with(" 900"));
  EXPECT_TRUE(lines_of(report, "keyheat_key_ops_per_second").at(0).ends_with(" 3600"));
  EXPECT_TRUE(lines_of(report, "keyheat_unseen_commands_total").empty());
}

TEST(Json, AHitRatioNeedsReplies) {
  Traffic traffic;
  traffic.add({.key = "unanswered:1", .bytes_in = 9, .op = Op::kRead});
  for (const bool miss : {true, false, false, false}) traffic.get("answered:1", 5, miss);
  const Json patterns = report_json(traffic.report(), {})["servers"][0]["patterns"];
  EXPECT_EQ(patterns[0]["hit_ratio"], 0.75);
  EXPECT_TRUE(patterns[1].at("hit_ratio").is_null());
}

TEST(SharedBody, IsSharedOnlyWhileSomeoneStillHasIt) {
  SharedBody shared(false);
  int renderings = 0;
  const auto render = [&] { return std::to_string(++renderings); };
  {
    const Body held = shared.get(render);
    EXPECT_EQ(shared.get(render).text, held.text);
  }
  EXPECT_EQ(*shared.get(render).text, "2");
}

}  // namespace
}  // namespace keyheat::test
