// What history keeps, and what it lets go.
#include <gtest/gtest.h>

#include "cli/history_flags.h"
#include "core/crypto.h"
#include "history/reader.h"
#include "tests/support/incident.h"

namespace keyheat::test {
namespace {

constexpr double kDay = 86400;
constexpr double kThen = to_seconds(kStart);

class History : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(folder_); }

  static Finding finding(size_t number, Reason reason, Severity severity, double time) {
    const auto at = static_cast<Nanos>(time) * kSecond;
    return {{.reason = reason,
             .severity = severity,
             .value = 9000,
             .threshold = 3000,
             .first_seen = at,
             .last_seen = at},
            Subject::kKey,
            "s:1",
            {},
            fmt::format("key:{}", number),
            number,
            "",
            "",
            "",
            "cooled"};
  }
  Json findings(double since = 0, double until = 2 * kThen) const {
    return Json::parse(HistoryReader(folder_).findings_json({since, until}))["findings"];
  }

  std::filesystem::path folder_ = std::filesystem::temp_directory_path() / random_text();
};

TEST_F(History, TheLeastImportantGoFirstAndTheFileKeepsItsSize) {
  constexpr double kRoom = 4 << 20;
  HistoryWriter writer({folder_, 7 * kDay, kRoom}, "full");
  for (size_t round = 0; round < 40; ++round) {
    HistoryUpdate update;
    const double time = kThen + static_cast<double>(round);
    update.add(finding(round, Reason::kQps, round % 2 == 0 ? Severity::kCritical : Severity::kInfo, time),
               {});
    for (size_t big = 0; big < 200; ++big)
      update.add(finding(1000 * (round + 1) + big, Reason::kElements, Severity::kInfo, time), {});
    writer.write(update, time);
  }
  const Json kept = findings();
  EXPECT_EQ(std::ranges::count(kept, "hot", [](const Json& each) { return each.value("kind", ""); }), 40);
  EXPECT_LT(kept.size(), 4000);
  EXPECT_EQ(kept.back()["first_seen"], kThen + 39);
  uintmax_t bytes = 0;
  for (const auto& file : std::filesystem::directory_iterator(folder_)) bytes += file.file_size();
  EXPECT_LE(bytes, kRoom);
}

TEST_F(History, WhatIsTooOldGoesAndARangeHasWhatOverlapsIt) {
  HistoryWriter writer({folder_}, "full");
  HistoryUpdate update;
  for (const size_t day : {0, 2, 8})
    update.add(finding(day, Reason::kQps, Severity::kCritical, kThen + static_cast<double>(day) * kDay), {});
  writer.write(update, kThen + 8 * kDay);
  EXPECT_EQ(findings().size(), 2);
  ASSERT_EQ(findings(kThen + kDay, kThen + 3 * kDay).size(), 1);
  EXPECT_EQ(findings(kThen + kDay, kThen + 3 * kDay)[0]["key"], "key:2");
}

TEST_F(History, AMinuteComesBackWithItsKeysAndFindings) {
  Incident incident;
  incident.run(4000, 3,
               [&](size_t /*step*/) { incident.call("web", {"GET", "cart:a8f3k2j9x1q7"}, "$1\r\nv\r\n"); });
  incident.end_tick();
  const Report report = incident.hub.call(
      [](const Analysis& analysis) { return analysis.report(Report::Request::for_history()); });
  const View view{{KeyNames::kMasked, "a long secret"}};
  HistoryUpdate update;
  update.add(report, view);
  for (const Finding& found : report.findings.current) update.add(found, view);
  HistoryWriter({folder_}, "masked").write(update, kThen + 3);

  const HistoryReader reader(folder_);
  for (const ui::ViewModel& model :
       {reader.view_at(kThen + 2), reader.view_of({kThen - kDay, kThen + kDay})}) {
    ASSERT_EQ(model.findings.size(), 1);
    EXPECT_EQ(model.findings[0].key, view.names.show("cart:a8f3k2j9x1q7"));
    EXPECT_EQ(model.findings[0].why.size(), 2);
    EXPECT_EQ(model.findings[0].ended_by, "stopped");
    EXPECT_EQ(model.keys.at(0).now, 4000);
    EXPECT_EQ(model.clients.at(0).name, "web");
    EXPECT_EQ(ui::to_json_text(model).find("a8f3k2j9x1q7"), std::string::npos);
  }
  EXPECT_TRUE(reader.view_at(kThen - 3600).keys.empty());
}

TEST_F(History, PeriodsOfPatternsAddUpExactly) {
  Incident incident;
  HistoryUpdate update;
  incident.run(10, 200, [&](size_t step) {
    incident.call("web", {"GET", fmt::format("user:{}", step)}, "$-1\r\n");
    if (auto ended = incident.hub.call(std::mem_fn(&Analysis::take_pattern_period))) update.add(*ended, {});
  });
  incident.end_tick();
  update.add(incident.hub.call(std::mem_fn(&Analysis::open_pattern_period)), {});
  HistoryWriter({folder_}, "full").write(update, kThen + 200);
  const HistoryUpdate::Patterns sums = HistoryReader(folder_).patterns();
  EXPECT_EQ(update.patterns.size(), 4);
  EXPECT_EQ(sums.rows.at(0).summary.counts.misses, 2000);
  EXPECT_NEAR(sums.seconds, 200, 0.2);
}

TEST_F(History, ALaterFormatIsLeftAlone) {
  (void)HistoryWriter({folder_}, "full");
  Sqlite(history_file(folder_)).run_script("PRAGMA user_version = 2");
  EXPECT_THROW(HistoryWriter({folder_}, "full"), Failure);
  EXPECT_THROW(HistoryReader{folder_}, Failure);
  EXPECT_EQ(Sqlite(history_file(folder_)).run("SELECT count(*) FROM runs"), 1);
}

TEST(HistoryFlags, TimesAsPeopleTypeThem) {
  constexpr double kNow = 1'700'000'000;  // 2023-11-14 22:13:20 UTC
  const std::map<std::string, double> ages{{"12h", 12 * 3600},
                                           {"2d ago", 2 * kDay},
                                           {"now", 0},
                                           {"22:13Z", 20},
                                           {"22:14 UTC", kDay - 40},
                                           {"22:13:10Z", 10},
                                           {"2023-11-14T22:13:00Z", 20},
                                           {"2023-11-14 23:13+01:00", 20},
                                           {"1699999990", 10}};
  for (const auto& [text, age] : ages) EXPECT_EQ(parse_time("at", text, kNow), kNow - age) << text;
  for (const char* text : {"", "3", "25:00", "yesterday"})
    EXPECT_THROW(parse_time("at", text, kNow), UsageError) << text;
}

}  // namespace
}  // namespace keyheat::test
