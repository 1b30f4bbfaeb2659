// The parts of a scan that need no server: bursts, the join with traffic, and the treemap.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include "scan/server_match.h"
#include "scan/traffic.h"
#include "scan/treemap.h"

namespace keyheat {
namespace {

constexpr Nanos kNow = 1'800'000'000 * kSecond;

void add_evenly(Expiries& expiries, int64_t keys, int64_t from_seconds, int64_t to_seconds) {
  for (int64_t key = 0; key < keys; ++key)
    expiries.add(kNow, from_seconds * 1000 + (key * 7919 % keys) * (to_seconds - from_seconds) * 1000 / keys);
}

TEST(Expiries, SteadyWritesAreNoBurst) {
  for (const int64_t ttl : {10, 60, 61, 90, 130, 300, 3600, 3700, 86'400}) {
    Expiries expiries;
    add_evenly(expiries, 100'000, 0, ttl);
    EXPECT_FALSE(expiries.burst(kNow)) << ttl;
  }
}

TEST(Expiries, ABurstShowsAmongMoreTimesThanAreKept) {
  Expiries expiries;
  Expiries other;
  add_evenly(other, 20'000, 7205, 7235);
  add_evenly(other, 100'000, 0, 30 * 86'400);
  add_evenly(expiries, 100'000, 0, 30 * 86'400);
  expiries.add(kNow, INT64_MAX);
  expiries += other;
  const Expiries::Burst burst = expiries.burst(kNow).value_or(Expiries::Burst());
  EXPECT_NEAR(burst.from_seconds, to_seconds(kNow) + 7200, 20);
  EXPECT_NEAR(burst.keys, 19'000, 1100);
}

std::set<std::string> matched(const Aliases& aliases, const std::string& agent, const Aliases& labels) {
  AgentHistory history{.host = agent};
  for (const std::string& label : labels) history.rows.push_back({label});
  return labels_of(aliases, history);
}

TEST(ServerMatch, LoopbackIsTheAgentsOwnHost) {
  using Labels = std::set<std::string>;
  const Aliases remote{"cache.test:6379", "192.0.2.1:6379"};
  const Aliases seen{"192.0.2.1:6379", "127.0.0.1:6379", "192.0.2.1:6380", "192.0.2.2:6379"};
  EXPECT_EQ(matched(remote, "cache.test", seen), (Labels{"192.0.2.1:6379", "127.0.0.1:6379"}));
  EXPECT_EQ(matched(remote, "127.0.0.1", seen), (Labels{"192.0.2.1:6379"}));
  EXPECT_EQ(matched({"127.0.0.1:6379"}, "192.0.2.9", seen), Labels{});
  EXPECT_EQ(matched({"127.0.0.1:6379"}, "[::1]", {"127.0.0.1:6379", "[::1]:6379", "127.0.0.2:6379"}),
            (Labels{"127.0.0.1:6379", "[::1]:6379"}));
  EXPECT_EQ(matched({"127.0.0.1:6379"}, "localhost", {"127.0.0.1:6379", "127.0.0.1:6379#2"}), Labels{});
}

class Joined : public testing::Test {
 protected:
  static constexpr KeyCounts kRead{.accesses = 5};
  static constexpr KeyCounts kWritten{.accesses = 7, .writes = 7};
  static constexpr const char* kServer = "192.0.2.1:6379";

  void scan(const std::vector<std::string>& keys, std::vector<Aliases> copies = {{kServer}}) {
    result.servers.push_back({copies.front().front(), std::move(copies)});
    result.keyspace.begin_server({}, false);
    for (const std::string& key : keys) result.keyspace.add({.name = key, .memory = 100});
  }
  PatternTraffic traffic(const std::string& pattern, std::vector<AgentHistory::Row> rows) {
    return join_traffic({{{.is_complete = true, .rows = std::move(rows)}}, policies}, result)
        .patterns.at(pattern);
  }

  ScanResult result;
  std::vector<NamePolicy> policies{NamePolicy()};
};

TEST_F(Joined, ANarrowerPatternIsAddedIn) {
  std::vector<std::string> keys;
  for (int number = 0; number < 100; ++number)
    keys.push_back(fmt::format("user:w{:c}{:c}:cart", 'g' + number / 10, 'g' + number % 10));
  scan(keys);
  const PatternTraffic cart =
      traffic("user:*:cart", {{kServer, "user:alice:cart", kRead}, {kServer, "user:bob:cart", kWritten}});
  EXPECT_EQ(cart.counts.value_or(KeyCounts()).accesses, 12);
  EXPECT_EQ(cart.usage(), Usage::kRead);
}

TEST_F(Joined, ReadsThatMayBeItsOwnRuleOutAVerdict) {
  scan({"user:alice:cart", "user:1:log"});
  const AgentHistory::Row written{kServer, "user:alice:cart", kWritten};
  for (const char* other : {"user:*:cart", "(other)", "user:~0123456789:cart", "0123456789abcdef"})
    EXPECT_EQ(traffic("user:alice:cart", {written, {kServer, other, kRead}}).usage(), Usage::kUnknown)
        << other;
  for (const char* other : {"user:*", "user:*:name", "*", "order:~0123456789"})
    EXPECT_EQ(traffic("user:alice:cart", {written, {kServer, other, kRead}}).usage(), Usage::kOnlyWritten)
        << other;
  // These may be globs of the agent's rules file.
  for (const char* other : {"user:*", "user:1*", "*:log"})
    EXPECT_FALSE(traffic("user:*:log", {{kServer, other, kRead}}).counts) << other;
  EXPECT_EQ(traffic("user:alice:cart", {written, {"192.0.2.5:6379", "user:alice:cart", kRead}}).usage(),
            Usage::kUnknown);
}

TEST_F(Joined, MaskedPatternsMatchWithTheSecret) {
  scan({"token:abc", "log:1"});
  for (const KeyNames mode : {KeyNames::kMasked, KeyNames::kHashed}) {
    const NamePolicy agents(mode, "the agent's secret");
    ASSERT_TRUE(agents.hides("token:abc"));
    const std::vector<AgentHistory::Row> rows{{kServer, agents.show_pattern("token:abc"), kRead}};
    EXPECT_EQ(traffic("token:abc", rows).usage(), Usage::kUnknown);
    policies.push_back(agents);
    EXPECT_EQ(traffic("token:abc", rows).usage(), Usage::kRead);
    EXPECT_EQ(traffic("log:*", rows).usage(), Usage::kIdle);
  }
}

TEST_F(Joined, AnUnwatchedShardOrReplicaMayServeReads) {
  scan({"log:1", "here:1"}, {{kServer}, {"192.0.2.2:6379"}});
  scan({"log:2"}, {{"192.0.2.3:6379"}});
  std::vector<AgentHistory::Row> rows{{kServer, "log:*", kWritten}, {kServer, "here:*", kWritten}};
  EXPECT_EQ(traffic("log:*", rows).seen_usage, Usage::kUnknown);
  EXPECT_EQ(traffic("here:*", rows).seen_usage, Usage::kOnlyWritten);
  EXPECT_EQ(traffic("here:*", rows).usage(), Usage::kUnknown);
  rows.push_back({"192.0.2.2:6379", "log:*", kRead});
  EXPECT_EQ(traffic("log:*", rows).usage(), Usage::kRead);
  EXPECT_EQ(traffic("here:*", rows).usage(), Usage::kOnlyWritten);
}

TEST(Treemap, TilesNestByPrefixAndNeverOverlap) {
  const std::vector<WeightedName> names{{"a:x:1", 400}, {"a:x:2", 100}, {"a:y", 250},  {"a", 50},
                                        {"b:c:d", 199}, {"same", 0.5},  {"same", 0.5}, {"none", 0}};
  const std::vector<Tile> tiles = treemap(names, {0, 0, 2000, 1000});
  std::vector<std::string> prefixes;
  for (const Tile& tile : tiles) {
    if (!tile.index) prefixes.push_back(tile.label);
    const Rectangle& a = tile.place;
    EXPECT_NEAR(a.width * a.height / 2000 / tile.weight, 1, 0.06) << tile.label;
    for (const Tile& other : tiles) {
      const Rectangle& b = other.place;
      const double across = std::min(a.x + a.width, b.x + b.width) - std::max(a.x, b.x);
      const double down = std::min(a.y + a.height, b.y + b.height) - std::max(a.y, b.y);
      if (&tile == &other || !other.index) continue;
      EXPECT_EQ(across > 1e-6 && down > 1e-6, !tile.index && other.label.starts_with(tile.label));
    }
  }
  EXPECT_EQ(prefixes, (std::vector<std::string>{"a:", "a:x:", "same"}));
  EXPECT_EQ(tiles.size(), 10);
  EXPECT_TRUE(treemap({}, {0, 0, 10, 10}).empty());
}

}  // namespace
}  // namespace keyheat
