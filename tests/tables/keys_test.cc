// The bounds and the accuracy of key counts.
#include <gtest/gtest.h>

#include <set>

#include "bench/zipf.h"
#include "tests/support/traffic.h"

namespace keyheat::test {
namespace {

void expect_top_100(double exponent, bool is_live, size_t accesses) {
  constexpr size_t kKeys = 10'000'000;
  Traffic traffic("", {.is_live = is_live});
  Zipf zipf(kKeys, exponent, 1);
  std::vector<uint32_t> truth(kKeys);
  traffic.spread(accesses, 50 * kSecond, [&](size_t /*step*/) {
    const size_t rank = zipf.next();
    ++truth[rank];
    traffic.get(fmt::format_int(rank).c_str());
  });
  std::vector<uint32_t> best(100);
  std::ranges::partial_sort_copy(truth, best, std::greater());
  const std::vector<KeySummary> keys = traffic.report(20'000).servers.at(0).keys;
  size_t recalled = 0;
  double worst_error = 0;
  for (size_t place = 0; const KeySummary& key : keys) {
    const uint32_t real = truth[std::stoul(key.name)];
    ASSERT_LE(key.counts.accesses, real);
    ASSERT_GE(key.counts.accesses + key.error, real);
    if (place++ >= 100) continue;
    recalled += real >= best.back() ? 1 : 0;
    worst_error = std::max(worst_error, 1 - static_cast<double>(key.counts.accesses) / real);
  }
  EXPECT_GE(recalled, 99);
  EXPECT_LE(worst_error, 0.01);
  fmt::print("Zipf {} {}: recall {}%, worst error {:.2f}%\n", exponent, is_live ? "live" : "file", recalled,
             worst_error * 100);
}

TEST(Keys, TopOfASkewedLoad) { expect_top_100(1, true, 500'000); }

TEST(SlowKeys, TopOfTenMillionKeys) {
  for (const double exponent : {0.7, 0.9, 1.0, 1.2}) {
    expect_top_100(exponent, true, 20'000'000);
    expect_top_100(exponent, false, 20'000'000);
  }
}

TEST(Keys, ExactWhileTheSpanHolds50000EvenAfterItHeldMore) {
  Traffic traffic;
  const auto round = [&](char set) {
    traffic.spread(KeyWindow::kExactKeys, 5 * kSecond,
                   [&](size_t key) { traffic.get(fmt::format("{}{}", set, key)); });
  };
  round('a');
  for (int bucket = 0; bucket < 4; ++bucket) round('b');
  EXPECT_GT(traffic.report().servers.at(0).keys.at(0).error, 0);
  traffic.wait(41 * kSecond);
  const std::vector<KeySummary> keys = traffic.report(100'000).servers.at(0).keys;
  EXPECT_EQ(keys.size(), KeyWindow::kExactKeys);
  EXPECT_TRUE(std::ranges::all_of(
      keys, [](const KeySummary& key) { return key.counts.accesses == 4 && key.error == 0; }));
  traffic.wait(25 * kSecond);
  const ServerSummary server = traffic.report().servers.at(0);
  EXPECT_EQ(server.commands + server.keys.size() + server.patterns.size() + server.clients.size(), 0);
  EXPECT_EQ(server.by_command.at(0).in_all.calls, 5 * KeyWindow::kExactKeys);
}

TEST(Keys, ANoisyServerPushesOutNeitherAQuietOneNorAHeavyKey) {
  Traffic traffic;
  traffic.use(1, 0);
  traffic.get("quiet");
  traffic.use(0, 0);
  traffic.get("heavy", 5'000'000);
  traffic.spread(600'000, 10 * kSecond, [&](size_t step) { traffic.get(fmt::format("k{}", step / 3)); });
  const Report report = traffic.report(1);
  EXPECT_EQ(report.servers.at(0).keys.back().name, "heavy");
  EXPECT_EQ(report.servers.at(1).keys.at(0).name, "quiet");
  EXPECT_EQ(report.servers.at(1).keys.at(0).error, 0);
}

TEST(Keys, NamesThatDifferInOneByteOrInLengthStayApart) {
  Traffic traffic;
  std::set<std::string> names;
  for (size_t length = 1; length <= 70; ++length) {
    for (size_t place = 0; place <= length; ++place)
      names.insert(std::string(length + 1, 'a').replace(place, 1, "b").substr(0, length));
  }
  for (const std::string& name : names) traffic.get(name);
  std::set<std::string> counted;
  const Report report = traffic.report(10'000);
  for (const KeySummary& key : report.servers.at(0).keys) counted.insert(key.name);
  EXPECT_EQ(counted, names);
}

TEST(Keys, HeaviestClientAmongMoreThanFit) {
  Traffic traffic;
  for (uint32_t client = 1; client < 3 * Server::kMaxClients; ++client) {
    for (const uint32_t sender : {client, 0U}) {
      traffic.use(0, sender);
      traffic.get("k");
    }
  }
  EXPECT_EQ(traffic.report().servers.at(0).clients.at(0).counts.commands, 3 * Server::kMaxClients - 1);
}

TEST(Keys, ServersPastTheLimitAreCountedAsDropped) {
  Traffic traffic;
  for (uint16_t server = 0; server < Aggregates::kMaxServers + 5; ++server) {
    traffic.use(server, 0);
    traffic.get("k");
  }
  const Report report = traffic.report();
  EXPECT_EQ(report.servers.size(), Aggregates::kMaxServers);
  EXPECT_EQ(report.health[Stat::kServerLimit], 5);
}

}  // namespace
}  // namespace keyheat::test
