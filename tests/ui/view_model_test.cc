// From a report to the screen, for what a plain host cannot show: pods, proxies, sampled TLS and fleets.
#include "ui/view_model.h"

#include <gtest/gtest.h>

#include "core/key_name.h"
#include "exporter/text_layout.h"
#include "tests/support/traffic.h"
#include "ui/screen.h"

namespace keyheat::ui {
namespace {

// Ten seconds, with 4,000 accesses a second to one key from one client.
Report hot_report(std::string_view key = "product:42") {
  test::Traffic traffic;
  traffic.spread(4000, kSecond, [&](size_t) { traffic.get(key); });
  Report report = traffic.report();
  report.from = report.to - 10 * kSecond;
  return report;
}

Tables tables(Report report) {
  report.timeline = {.step = kSecond};
  return tables_of(view_model_of(report, {.is_live = true}));
}

testing::AssertionResult has(const std::string& text, std::string_view part) {
  return testing::AssertionResult(text.find(part) != std::string::npos) << part << " is not in:\n" << text;
}

TEST(ViewModel, NamesPodsAndProxies) {
  Report report = hot_report();
  report.servers[0].pod = {.space = "shop", .name = "redis-0", .workload = "redis"};
  for (Finding& finding : report.findings.current) {
    finding.server_pod = report.servers[0].pod;
    finding.current_clients[0].info.via_proxy = true;
  }
  const Tables shown = tables(report);
  const std::string text = plain_text(shown, Order::kRate, 9);
  EXPECT_TRUE(has(text, "HOT product:42  on 10.0.0.5:6379 (shop/redis-0)"));
  EXPECT_TRUE(has(text, "(via a proxy) 100%"));
  EXPECT_EQ(shown.all[Tables::kServers].select("SHOP/", Order::kRate).size(), 1);
  EXPECT_EQ(shown.all[Tables::kFindings].select("shop/", Order::kRate).size(), 1);
}

TEST(ViewModel, ScalesAndMarksEstimates) {
  const auto average = [](const Report& report, Tables::Name name, size_t cell) {
    return tables(report).all[name].rows.at(0).cells.at(cell);
  };
  Report report = hot_report();
  EXPECT_EQ(average(report, Tables::kKeys, 3), "400");
  report.servers[0].keys[0].error = 1;
  EXPECT_EQ(average(report, Tables::kKeys, 3), "≥400");
  report.servers[0].keys[0].counts.unseen = report.servers[0].unseen_commands_in_span = 36'000;
  EXPECT_EQ(average(report, Tables::kKeys, 3), "~4,000");
  EXPECT_EQ(average(report, Tables::kClients, 2), "~4,000");
  EXPECT_TRUE(has(tables(report).caveats, "TLS"));
  report.sample = 0.5;
  EXPECT_EQ(average(report, Tables::kServers, 2), "~4,000");
  EXPECT_TRUE(has(tables(report).caveats, "sampling 50%"));
}

TEST(ViewModel, ShowsAFleetsFindingWithNoServerClientOrHistory) {
  Report report;
  report.findings.current = {
      {{.value = 9000, .threshold = 3000}, Subject::kKey, "fleet:shop", {}, "product:42"}};
  Screen screen("here", Order::kNow, std::make_shared<Tables>(tables(report)));
  std::string text;
  for (const Line& line : screen.draw(80, 24)) {
    for (const Line::Piece& piece : line.pieces) text += piece.text;
  }
  EXPECT_TRUE(has(text, "HOT product:42  on fleet:shop"));
  EXPECT_TRUE(has(text, "9,000 accesses/s"));
}

TEST(ViewModel, ComesBackFromJsonWholeAndEscaped) {
  Report report = hot_report();
  report.timeline = {.step = kSecond};
  ViewModel model = view_model_of(report, {});
  EXPECT_EQ(to_json_text(parse_view_model(to_json_text(model))), to_json_text(model));
  model.findings.at(0).clients.at(0).name = "\x1b[2J";
  EXPECT_EQ(parse_view_model(to_json_text(model)).findings[0].clients[0].name, "\\x1b[2J");
  EXPECT_THROW(parse_view_model(std::string(100'000, '[') + std::string(100'000, ']')), Failure);
}

TEST(Screen, KeepsItsLastLineAtEverySizeAndAfterAnyKey) {
  const auto shown = std::make_shared<Tables>(tables(hot_report(std::string(100, 'x') + "商品\xff")));
  Screen screen("here", Order::kNow, shown);
  std::mt19937 random(1);
  constexpr std::string_view kLetters = "rabms1234567jk/?px";
  for (int step = 0; step < 5000; ++step) {
    const auto kind = static_cast<Keystroke::Kind>(random() % 2 * (random() % (Keystroke::kErase + 1)));
    ASSERT_TRUE(screen.press({kind, {kLetters[random() % kLetters.size()]}}));
    step % 3 == 0 ? screen.show_lost("gone") : screen.show(shown);
    const size_t width = random() % 150;
    const size_t height = random() % 50;
    const Lines lines = screen.draw(width, height);
    if (width < 40 || height < 12) continue;
    ASSERT_EQ(lines.size(), height);
    ASSERT_FALSE(lines.back().pieces.empty());
  }
}

TEST(TextLayout, NeverSplitsOrOverfillsWithWideCharacters) {
  const std::string name = "商品:e\u0301热门 of a-very-long-word:42";
  for (size_t width = 2; width < display_width(name); ++width) {
    const std::string cut = shortened(name, width);
    EXPECT_LE(display_width(cut), width);
    EXPECT_EQ(escape(cut), cut);
    size_t bytes = 0;
    for (const std::string& line : wrapped(name, width)) {
      EXPECT_LE(display_width(line), width);
      bytes += line.size();
    }
    EXPECT_GE(bytes, name.size() - 2);
  }
  EXPECT_EQ(shortened("user:1234567:profile", 12), "user:123…ile");
}

}  // namespace
}  // namespace keyheat::ui
