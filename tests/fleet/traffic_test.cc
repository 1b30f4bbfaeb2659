// From packets to what an agent tells its fleet.
#include <gtest/gtest.h>

#include "agent/worker.h"
#include "fleet/agent/key_reporter.h"
#include "fleet/agent/write_tap.h"
#include "tests/support/wire.h"

namespace keyheat::test {
namespace {

constexpr const char* kOk = "+OK\r\n";

struct FleetAgent final : Observer {
  explicit FleetAgent(const char* selector = "*:6379", double weight = 1)
      : servers(Selector(selector), true), worker(hub, 0, ports, hints, weight) {
    reporter.set_rules(parse_rules("rules: [{prefix: 'p:', count: 20, window: 2s}]", "rules").base);
    invalidator.on_hot("hot", 0);
  }
  std::unique_ptr<EventSink> wrap(EventSink& recorder, bool is_sampled) override {
    return std::make_unique<WriteTap>(recorder, WriteTap::Shared{servers, invalidator, long_names, buffer},
                                      is_sampled);
  }
  void on_batch(const Batch& batch, const Merged& merged) override {
    reporter.on_batch(batch, merged, std::vector<bool>(batch.servers.size(), true));
  }
  void on_tick(const Tick& /*tick*/, const Analysis& analysis) override {
    servers.update(analysis.aggregates());
  }

  void see(Wire& wire) {
    for (const Packet& packet : std::exchange(wire.packets, {})) packet.deliver_to(worker);
    worker.catch_up(wire.now);
  }
  bool invalidates(Wire& wire) {
    see(wire);
    return buffer.take_invalidations().written.contains("hot");
  }
  Report report() {
    return hub.call([](const Analysis& analysis) { return analysis.report({20}); });
  }

  ReportBuffer buffer;
  FleetServers servers;
  LongNames long_names;
  KeyReporter reporter{buffer, long_names, {KeyNames::kMasked, "secret"}};
  Invalidator invalidator{buffer};
  PortFilter ports;
  SourceHints hints;
  Hub hub{{.analysis = {.is_live = true}, .observer = this}};
  Worker worker;
};

TEST(Invalidation, OnlyTheFleetsOwnServersInvalidateOrCastDoubt) {
  for (const uint16_t port : {6379, 6380}) {
    FleetAgent agent;
    Wire wire(port);
    wire.open()
        .exchange({"SET", "hot", "1"}, kOk)
        .exchange({"FLUSHALL"}, kOk)
        .exchange({"DEL", "a"}, ":1\r\n")
        .lost();
    agent.see(wire.exchange({"GET", "a"}, blob(1)).wait(kSecond));
    const ReportBuffer::Invalidations sent = agent.buffer.take_invalidations();
    EXPECT_EQ(std::tuple(sent.written.size(), sent.flush, sent.lost),
              std::tuple(port == 6379 ? 1 : 0, port == 6379, port == 6379));
  }
}

TEST(Invalidation, AServerCountsUntilItsPodIsKnownToBeAnother) {
  FleetAgent agent("shop/redis-*");
  Wire wire;
  EXPECT_TRUE(agent.invalidates(wire.open().exchange({"SET", "hot", "1"}, kOk)));
  for (const std::string workload : {"queue", "redis-main"}) {
    agent.hub.call([&](Analysis& analysis) {
      std::vector<Analysis::KnownServer> known = analysis.known_servers();
      known.at(0).pod = {"shop", workload + "-0", workload};
      analysis.set_pods(known);
    });
    agent.see(wire.wait(kSecond));
    EXPECT_EQ(agent.invalidates(wire.exchange({"SET", "hot", "1"}, kOk)), workload != "queue");
  }
}

TEST(Store, IsKnownByItsAddressAndNeverByAClientsName) {
  for (const uint16_t store_port : {6379, 7000, 7001}) {
    FleetAgent agent;
    agent.servers.add_store_node({{Address::v4("\x0a\0\0\5"), store_port}});
    for (const uint16_t port : {6379, 7000}) {
      Wire wire(port);
      wire.open()
          .exchange({"CLIENT", "SETNAME", std::string(kFleetClientName)}, kOk)
          .exchange({"GET", "keyheat:x"}, blob(1));
      EXPECT_EQ(agent.invalidates(wire.exchange({"SET", "hot", "1"}, kOk)), port == 6379);
    }
    std::map<std::string, size_t> keys;
    for (const ServerSummary& server : agent.report().servers) keys[server.label] = server.keys.size();
    EXPECT_EQ(keys["10.0.0.5:6379"], store_port == 6379 ? 1 : 2);
    EXPECT_EQ(keys["10.0.0.5:7000"], store_port == 7000 ? 0 : 2);
  }
}

TEST(Invalidation, WaitsForALateReply) {
  FleetAgent agent;
  Wire wire;
  EXPECT_FALSE(agent.invalidates(wire.open().request(array({"SET", "hot", "1"})).wait(3 * kTick)));
  EXPECT_TRUE(agent.invalidates(wire.reply(kOk)));
  EXPECT_FALSE(agent.invalidates(wire.request(array({"GET", "hot"})).wait(3 * kTick).reply(blob(1))));
}

TEST(Invalidation, DoesNotWaitForRepliesThatAreOff) {
  FleetAgent agent;
  EXPECT_TRUE(
      agent.invalidates(Wire().open().request(array({"CLIENT", "REPLY", "OFF"}) + array({"INCR", "hot"}))));
}

TEST(Invalidation, DoesNotWaitForThePairingOfAnOlderConnection) {
  FleetAgent agent;
  Wire wire;
  for (int turn = 0; turn < 10; ++turn) wire.exchange({"GET", "hot"}, blob(1));
  EXPECT_FALSE(agent.invalidates(wire.request(array({"INCR", "hot"}))));
  EXPECT_TRUE(agent.invalidates(wire.reply(":2\r\n")));
}

TEST(Invalidation, ALostReplyStillInvalidatesAndCastsDoubt) {
  FleetAgent agent;
  Wire wire;
  agent.see(wire.open().request(array({"INCR", "hot"})).wait(3 * kTick));
  agent.see(wire.reply(":2\r\n").lost().exchange({"GET", "a"}, blob(1)).wait(20 * kSecond));
  const ReportBuffer::Invalidations invalidations = agent.buffer.take_invalidations();
  EXPECT_TRUE(invalidations.written.contains("hot"));
  EXPECT_TRUE(invalidations.lost);
  EXPECT_FALSE(invalidations.flush);
}

TEST(Invalidation, CoversAWriteThatCameBeforeItsKeyWasKnownToBeHot) {
  FleetAgent agent;
  Wire wire;
  agent.see(wire.open().exchange({"SET", "early", "1"}, kOk).wait(kTick).exchange({"SET", "late", "1"}, kOk));
  for (const char* key : {"early", "late"}) agent.invalidator.on_hot(key, kStart + kTick / 2);
  const ReportBuffer::Invalidations invalidations = agent.buffer.take_invalidations();
  EXPECT_TRUE(invalidations.written.contains("late"));
  // Unless the two share a place in the table of writes.
  EXPECT_EQ(invalidations.written.contains("early"),
            (hash_bytes("early") ^ hash_bytes("late")) % (1 << 15) == 0);
}

TEST(KeyReporter, FollowsAKeyForAWhileOnceItPassesTheFloor) {
  FleetAgent agent;
  Wire wire;
  const auto reported = [&](const char* key, int reads) {
    for (int read = 0; read < reads; ++read) wire.exchange({"GET", key}, blob(1));
    agent.see(wire.wait(kSecond));
    return agent.buffer.take_counts()[0][key].amount;
  };
  wire.open();
  EXPECT_EQ(reported("p:1", 1), 1);
  EXPECT_EQ(reported("key", 2), 0);
  EXPECT_EQ(reported("key", 3), 3);
  EXPECT_EQ(reported("key", 1), 1);
  EXPECT_EQ(reported("key", 1), 0);
}

TEST(KeyReporter, LeavesOutWhatTheServerRefused) {
  FleetAgent agent;
  Wire wire;
  wire.open().exchange({"GET", "p:1"}, blob(1)).exchange({"SET", "p:1", "v"}, "-READONLY no\r\n");
  agent.see(wire.wait(kSecond));
  EXPECT_EQ(agent.buffer.take_counts()[0]["p:1"].amount, 1);
}

TEST(KeyReporter, ReportsLongNamesWholeAndCountsThoseTooLongAsDropped) {
  FleetAgent agent;
  Wire wire;
  wire.open();
  for (const size_t length : {kWholeNameBytes + 1, kMaxFleetKeyBytes, kMaxFleetKeyBytes + 1}) {
    const std::string name = "p:" + std::string(length - 3, 'x') + "y";
    agent.see(wire.request(array({"GET", name})).wait(kTick).reply(blob(1)));
    agent.see(wire.request("GET " + name + "\r\n").reply(blob(1)).wait(kTick));
    EXPECT_EQ(agent.buffer.take_counts()[0][name].amount, length <= kMaxFleetKeyBytes ? 2 : 0);
    EXPECT_EQ(agent.buffer.dropped > 0, length > kMaxFleetKeyBytes);
  }
}

TEST(KeyReporter, WithoutARuleWithholdsOnlyCredentials) {
  FleetAgent agent;
  Wire wire;
  wire.open();
  std::string words;
  while (words.size() < 600) words += "long-";
  for (const auto& [name, reported] : std::vector<std::pair<std::string, int>>{
           {words, 5}, {"ratelimit:203.0.113.77", 5}, {"user:ann@example.com", 0}, {words + words, 0}}) {
    for (int read = 0; read < 5; ++read) wire.exchange({"GET", name}, blob(1));
    agent.see(wire.wait(kTick));
    EXPECT_EQ(agent.buffer.take_counts()[0][name].amount, reported) << name;
    EXPECT_EQ(agent.buffer.dropped > 0, name.size() > kMaxFleetKeyBytes);
  }
}

TEST(KeyReporter, ScalesASampleOnceItIsNoChanceAndDatesACountByItsFirstAccess) {
  FleetAgent agent("*", 4);
  Wire wire;
  wire.open();
  for (int window = 0; window < 3; ++window) wire.exchange({"GET", "p:1"}, blob(1)).wait(kTick);
  agent.see(wire);
  EXPECT_TRUE(agent.buffer.take_counts()[0].empty());
  const Nanos fourth = wire.now;
  agent.see(wire.exchange({"GET", "p:1"}, blob(1)).wait(kSecond).exchange({"GET", "p:1"}, blob(1)));
  const ReportBuffer::Count count = agent.buffer.take_counts()[0]["p:1"];
  EXPECT_EQ(count.amount, 8);
  EXPECT_EQ(count.since / kMillisecond, fourth / kMillisecond);
}

}  // namespace
}  // namespace keyheat::test
