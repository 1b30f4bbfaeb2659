// From packets to what an agent tells its fleet.
#include <gtest/gtest.h>

#include "agent/worker.h"
#include "fleet/agent/invalidator.h"
#include "fleet/agent/picker.h"
#include "tests/support/wire.h"

namespace keyheat::test {
namespace {

constexpr const char* kOk = "+OK\r\n";

struct FleetAgent final : Observer {
  explicit FleetAgent(double sample = 1) : picker(buffer, {}, sample), invalidator(buffer, sample) {
    picker.set_rules(parse_rules("rules: [{prefix: 'p:', count: 20, window: 2s}]", "rules").base);
    invalidator.on_hot("hot", 0);
  }
  void on_batch(const Batch& batch, const Merged& merged) override {
    const FleetServers servers(batch.servers.size(), true);
    invalidator.observe(batch, servers);
    picker.observe(batch, merged, servers);
  }
  void see(Wire& wire) {
    for (const Packet& packet : std::exchange(wire.packets, {})) packet.deliver_to(worker);
    worker.catch_up(wire.now);
  }
  bool invalidates(Wire& wire) {
    see(wire);
    return buffer.take_invalidations().written.contains("hot");
  }

  ReportBuffer buffer;
  Picker picker;
  Invalidator invalidator;
  PortFilter ports;
  SourceHints hints;
  Hub hub{{.analysis = {.is_live = true}, .observer = this}};
  Worker worker{hub, 0, ports, hints};
};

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

TEST(Invalidation, CoversAWriteThatCameBeforeTheNewsOfItsKey) {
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

TEST(Picker, FollowsAKeyForAWhileOnceItPassesTheFloor) {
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

TEST(Picker, ReportsLongNamesWholeAndCountsThoseTooLongAsDropped) {
  FleetAgent agent;
  Wire wire;
  wire.open();
  for (const size_t length : {kWholeNameBytes + 1, kLongestFleetKey, kLongestFleetKey + 1}) {
    const std::string name = "p:" + std::string(length - 3, 'x') + "y";
    agent.see(wire.request(array({"GET", name})).wait(kTick).reply(blob(1)));
    agent.see(wire.request("GET " + name + "\r\n").reply(blob(1)).wait(kTick));
    EXPECT_EQ(agent.buffer.take_counts()[0][name].amount, length <= kLongestFleetKey ? 2 : 0);
    EXPECT_EQ(agent.buffer.dropped > 0, length > kLongestFleetKey);
  }
}

TEST(Picker, ScalesASampleOnceItIsNoChanceAndDatesACountByItsFirstAccess) {
  FleetAgent agent(0.25);
  Wire wire;
  wire.open();
  for (int slice = 0; slice < 3; ++slice) wire.exchange({"GET", "p:1"}, blob(1)).wait(kTick);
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
