// Late starts, holes and other protocols.
#include <gtest/gtest.h>

#include <random>

#include "tests/support/decoded.h"

namespace keyheat::test {
namespace {

constexpr const char* kNil = "$-1\r\n";

Wire& misses(Wire& wire, int count) {
  while (count-- > 0) wire.exchange({"GET", "absent"}, kNil).wait(kMillisecond);
  return wire;
}

TEST(Wire, JoinsInsideAValueThatHoldsCommands) {
  const std::string fake = array({"SET", "fake", "x"});
  Wire wire(7000);
  wire.request(fake + fake).request(fake).request(fake + "\r\n").reply("+OK\r\n");
  const Decoded decoded(misses(wire, 3));
  EXPECT_EQ(decoded.commands, (Counts{{"get", 3}}));
}

TEST(Wire, JoinsOnAReplyThatReadsLikeACommand) {
  Wire wire(7000);
  wire.reply(array({"GET", "fake"}));
  for (int turn = 0; turn < 20; ++turn) wire.exchange({"LRANGE", "list", "0", "-1"}, array({"GET", "fake"}));
  const Decoded decoded(wire);
  EXPECT_EQ(decoded.accesses, (Counts{{"list", 20}}));
  EXPECT_EQ(decoded.server, "10.0.0.5:7000");
}

TEST(Wire, FindsAServerOnTheHigherPort) {
  Wire wire(50000, 33000);
  const Decoded decoded(misses(wire, 20));
  EXPECT_EQ(decoded.misses, (Counts{{"absent", 20}}));
  EXPECT_EQ(decoded.server, "10.0.0.5:50000");
}

TEST(Wire, ReplyToAnUnseenRequestBlamesNobody) {
  Wire wire;
  wire.request(array({"GET", "unseen"}))
      .lost()
      .request(array({"GET", "absent"}))
      .reply(blob(99'999))
      .reply(kNil);
  const Decoded decoded(misses(wire, 5));
  EXPECT_TRUE(decoded.sizes().empty());
  EXPECT_EQ(decoded.accesses, (Counts{{"absent", 6}}));
  EXPECT_EQ(decoded.misses.at("absent") + decoded.health[Stat::kUnpairedCommands], 6);
}

// Requests on a connection that is joined late, each followed by the reply to the one `in_flight` before it.
template <typename ReplyTo>
Wire& relay(Wire& wire, size_t in_flight, ReplyTo reply_to) {
  std::mt19937 random(1);
  std::vector<std::string> keys;
  for (size_t turn = 0; turn < 6000; ++turn) {
    const size_t draw = random() % 100;
    keys.emplace_back(draw == 0 ? "large" : (draw < 50 ? "present" : "absent"));
    if (turn >= in_flight)
      wire.exchange({"GET", keys.back()}, reply_to(keys[turn - in_flight], turn)).wait(200 * kMicrosecond);
  }
  return wire;
}

std::string usual_reply(const std::string& key, size_t /*turn*/) {
  return key == "absent" ? kNil : blob(key == "large" ? 20'000 : 1);
}

TEST(Wire, RepliesThatContradictEachOtherAreNotPaired) {
  for (const size_t in_flight : {1, 3, 200}) {
    Wire wire;
    const Decoded decoded(relay(wire, in_flight, usual_reply));
    EXPECT_TRUE(decoded.misses.empty() && decoded.sizes().empty()) << in_flight;
    EXPECT_EQ(decoded.health[Stat::kUnpairedCommands], 6000 - in_flight);
  }
}

TEST(Wire, AnIdleGapEndsAShift) {
  Wire wire;
  relay(wire, 2, usual_reply).reply(kNil).reply(kNil).wait(2 * kSecond);
  EXPECT_EQ(Decoded(misses(wire, 10)).misses, (Counts{{"absent", 10}}));
}

TEST(Wire, AnOrdinaryLateJoinIsPairedThoughOthersChangeAKey) {
  Wire wire;
  Decoded decoded(relay(wire, 0, [](const std::string& key, size_t turn) {
    return usual_reply(key == "present" && turn % 50 < 5 ? "absent" : key, turn);
  }));
  EXPECT_EQ(decoded.health[Stat::kUnpairedCommands], 0);
  EXPECT_EQ(decoded.misses["absent"], decoded.accesses["absent"]);
}

TEST(Wire, AProxyHeaderNamesTheClientAndShiftsNoReply) {
  using namespace std::string_literals;
  const std::string binary = "\r\n\r\n\0\r\nQUIT\n"s;
  for (const auto& [header, client] : std::vector<std::pair<std::string, std::string>>{
           {"PROXY TCP4 198.51.100.7 10.0.0.5 40000 6379\r\n", "198.51.100.7"},
           {"PROXY TCP6 2001:db8::7 ::1 40000 6379\r\n", "2001:db8::7"},
           {"PROXY UNKNOWN\r\n", "10.0.1.7"},
           {binary + "\x21\x11\0\x10\xc6\x33\x64\x07"s + std::string(12, '\1'), "198.51.100.7"},
           {binary + "\x20\0\0\0"s, "10.0.1.7"}}) {
    const std::string requests = array({"GET", "a"}) + array({"GET", "b"});
    for (Wire wire : {Wire(7000).open().request(header).request(requests),
                      Wire(7000).open().request(header + requests)}) {
      const Decoded decoded(wire.reply(blob(100) + blob(1)));
      EXPECT_EQ(decoded.by_route, (Counts{{client + " > 10.0.0.5:7000", 2}}));
      EXPECT_EQ(decoded.sizes(), (Counts{{"a", 100}, {"b", 1}}));
    }
  }
  Wire unexpected = Wire().open().request("PROXY UNKNOWN\r\n" + array({"GET", "a"}) + array({"GET", "b"}));
  EXPECT_TRUE(Decoded(unexpected.reply("-ERR unknown command\r\n" + blob(100) + blob(1))).sizes().empty());
}

TEST(Wire, RequestsThatCannotBeBelievedAreCountedAsUndecoded) {
  const std::string bytes = array({"GET", "k"}) + array({"GET", "k"}) + "*2\r\n$3\r\nGET\r\n$9\r\ncut";
  const Decoded decoded(Wire().request(bytes));
  EXPECT_TRUE(decoded.commands.empty());
  EXPECT_EQ(decoded.health[Stat::kUndecodedBytes], bytes.size());
}

TEST(Wire, AReplyThatIsCutStillHasItsDeclaredLength) {
  EXPECT_EQ(Decoded(Wire().request(array({"GET", "k"})).reply("$300000\r\nxx")).sizes(),
            (Counts{{"k", 300'000}}));
  const SizeObservation list =
      Decoded(Wire().open().exchange({"LRANGE", "k", "0", "-1"}, "*5000\r\n" + blob(7)))
          .observations.at("k")
          .back();
  EXPECT_EQ(std::tuple(list.elements, list.bytes, list.exact_bytes), std::tuple(5000, 7, false));
  Wire holed =
      Wire().open().request(array({"GET", "k"})).reply("$9\r\nxx").reply("xxxxxxx\r\n>1\r\n:1\r\n").lost();
  EXPECT_EQ(Decoded(misses(holed, 1)).sizes(), (Counts{{"k", 9}}));
}

TEST(Wire, MissingRepliesAreSignalledOnlyWhereNoneWasSeen) {
  Wire one_way;
  for (int turn = 0; turn < 20; ++turn) one_way.exchange({"GET", "k"}, kNil).lost();
  EXPECT_TRUE(Decoded(one_way).misses_replies);
  EXPECT_FALSE(Decoded(Wire().open().request(array({"BLPOP", "q", "0"}))).misses_replies);
  EXPECT_FALSE(
      Decoded(Wire().open().exchange({"GET", "k"}, kNil).request(array({"GET", "k"}))).misses_replies);
}

TEST(Wire, TheTwoSidesOfANatAreOneConnection) {
  for (const bool is_late : {false, true}) {
    for (const bool translates_server : {false, true}) {
      Wire wire;
      if (!is_late) wire.open();
      std::vector<Packet> packets;
      for (const Packet& outer : misses(wire, 20).packets) {
        Packet inner = outer;
        inner.segment.flow += 1;
        inner.route.ends[translates_server ? 1 : 0].address = Address::v4("\xac\x11\0\2");
        packets.push_back(outer.segment.from == 0 ? outer : inner);
        packets.back().route.hop = Route::Hop::kArriving;
        packets.push_back(outer.segment.from == 0 ? inner : outer);
        packets.back().route.hop = Route::Hop::kLeaving;
      }
      EXPECT_EQ(
          Decoded(packets).by_route,
          (Counts{{translates_server ? "10.0.1.7 > 172.17.0.2:6379" : "10.0.1.7 > 10.0.0.5:6379", 20}}));
    }
  }
}

TEST(Wire, HoleInsideAValueCostsNothing) {
  Wire wire;
  wire.open()
      .request("*3\r\n$3\r\nSET\r\n$1\r\na\r\n$30\r\n0123456789")
      .request("0123456789")
      .lost()
      .request("0123456789\r\n")
      .reply("+OK\r\n");
  wire.request(array({"GET", "b"})).reply("$20\r\n0123456789").reply("0123456789\r\n").lost();
  const Decoded decoded(misses(wire, 1));
  EXPECT_EQ(decoded.sizes(), (Counts{{"a", 30}, {"b", 20}}));
  EXPECT_EQ(decoded.misses, (Counts{{"absent", 1}}));
  EXPECT_EQ(decoded.health[Stat::kGapBytes], 22);
}

TEST(Wire, RequestsBeforeAHoleKeepTheirCountsAndReplies) {
  Wire wire;
  wire.open()
      .request(array({"GET", "before"}))
      .request(array({"GET", "unseen"}))
      .lost()
      .request(array({"GET", "after"}))
      .reply(blob(1) + blob(2) + blob(3));
  const Decoded decoded(misses(wire, 4));
  EXPECT_EQ(decoded.accesses, (Counts{{"before", 1}, {"after", 1}, {"absent", 4}}));
  EXPECT_EQ(decoded.sizes(), (Counts{{"before", 1}}));
}

TEST(Wire, ValueOf512MegabytesThatNeverAllArrives) {
  const Decoded decoded(Wire().open().request("*3\r\n$3\r\nSET\r\n$4\r\nhuge\r\n$536870912\r\nstart"));
  EXPECT_EQ(decoded.commands, (Counts{{"set", 1}}));
  EXPECT_EQ(decoded.sizes(), (Counts{{"huge", 512 << 20}}));
}

TEST(Wire, PortsAreReused) {
  Wire first;
  first.open().exchange({"SELECT", "4"}, "+OK\r\n").request("*2\r\n$3\r\nGET\r\n$9\r\ncut");
  Wire second(6379, 40000, 77);
  second.wait(kSecond).open();
  std::ranges::copy(misses(second, 1).packets, std::back_inserter(first.packets));
  const Decoded decoded(first);
  EXPECT_EQ(decoded.misses, (Counts{{"absent", 1}}));
  EXPECT_EQ(decoded.databases.at("absent"), 0);
}

TEST(Wire, ManyConnectionsJoinedAtOnceAreAllPaired) {
  constexpr uint16_t kConnections = 58'000;
  std::vector<Packet> packets;
  for (uint16_t number = 0; number < kConnections; ++number) {
    Wire wire(1000, 7000 + number);
    std::ranges::move(misses(wire.wait(number * 10 * kMicrosecond), 1).packets, std::back_inserter(packets));
  }
  EXPECT_EQ(Decoded(packets).misses, (Counts{{"absent", kConnections}}));
}

TEST(Wire, ModesWhoseEndWasLost) {
  Wire off;
  off.open()
      .request(array({"CLIENT", "REPLY", "OFF"}))
      .request(array({"CLIENT", "REPLY", "ON"}))
      .lost()
      .reply("+OK\r\n");
  EXPECT_GE(Decoded(misses(off, 10)).misses["absent"], 9);

  Wire subscribed;
  subscribed.open().exchange({"SUBSCRIBE", "c"}, "*3\r\n" + bulk("subscribe") + bulk("c") + ":1\r\n");
  subscribed.exchange({"UNSUBSCRIBE"}, "*3\r\n" + bulk("unsubscribe") + bulk("c") + ":0\r\n").lost();
  EXPECT_EQ(Decoded(misses(subscribed, 5).exchange({"MGET", "part"}, "*1\r\n$-1\r\n")).misses["part"], 1);
}

TEST(Wire, GarbageIsCountedAndPassed) {
  Wire wire;
  misses(wire.open(), 1).request("*2\r\n#nonsense\r\n").reply("-ERR Protocol error\r\n");
  const Decoded decoded(misses(wire, 10));
  EXPECT_EQ(decoded.accesses, (Counts{{"absent", 11}}));
  EXPECT_EQ(decoded.health[Stat::kProtocolErrors], 1);
}

TEST(Wire, OtherProtocolsAreNotRedis) {
  struct Talk {
    const char* greeting;
    const char* request;
    const char* reply;
  };
  for (const Talk& talk :
       {Talk{"", "GET /key HTTP/1.1\r\nHost: a\r\n\r\n", "HTTP/1.1 200 OK\r\n\r\n"},
        Talk{"", "get key\r\n", "VALUE key 0 1\r\nx\r\nEND\r\n"}, Talk{"", "incr key 1\r\n", "2\r\n"},
        Talk{"+OK POP3 ready\r\n", "AUTH PLAIN\r\n", "+OK\r\n"},
        Talk{"+OK POP3 ready\r\n", "QUIT\r\n", "-ERR no\r\n"},
        Talk{"220 mail\r\n", "AUTH LOGIN\r\n", "334 x\r\n"},
        Talk{"* OK IMAP\r\n", "a1 SELECT inbox\r\n", "* 1 EXISTS\r\n"},
        Talk{"220 ftp\r\n", "TYPE I\r\n", "200 ok\r\n"}, Talk{"INFO {}\r\n", "PING\r\n", "PONG\r\n"},
        Talk{"", "RCmb\x01\x01\x08\xd0*\r\n", "RCmb\x01\x01\x08\xd0"}}) {
    for (const bool from_start : {true, false}) {
      Wire wire(7000);
      if (from_start) wire.open().reply(talk.greeting);
      for (int turn = 0; turn < 20; ++turn) wire.request(talk.request).reply(talk.reply).wait(kTick);
      EXPECT_TRUE(Decoded(wire).commands.empty()) << talk.request << from_start;
    }
  }
}

TEST(Wire, ReplicationJoinedLateIsNotLoad) {
  Wire wire(7000);
  for (int second = 0; second < 20; ++second) {
    wire.reply(array({"SET", "copied", "x"})).wait(kSecond).request(array({"REPLCONF", "ACK", "1"}));
  }
  EXPECT_TRUE(Decoded(wire).commands.empty());
}

TEST(Wire, TlsOnARedisPort) {
  const std::string record("\x17\x03\x03\x00\x02xx", 7);
  EXPECT_EQ(Decoded(Wire().request(record).reply(record)).encrypted_bytes, 14);
  EXPECT_EQ(Decoded(Wire(443).request(record).reply(record)).encrypted_bytes, 0);
}

}  // namespace
}  // namespace keyheat::test
