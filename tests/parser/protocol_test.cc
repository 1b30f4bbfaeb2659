// RESP and its modes, on a connection seen whole.
#include <gtest/gtest.h>

#include "tests/support/decoded.h"

namespace keyheat::test {
namespace {

constexpr const char* kNil = "$-1\r\n";
constexpr const char* kOk = "+OK\r\n";

TEST(Protocol, EveryReplyFormKeepsThePairing) {
  for (const char* reply :
       {"_\r\n", ",1.5\r\n", ",-inf\r\n", "#t\r\n", "(3492890328409238509324850943850943825024385\r\n",
        ":-7\r\n", ":+7\r\n", "*-1\r\n", "*0\r\n", "=8\r\ntxt:text\r\n", "!8\r\nOOM full\r\n",
        "%1\r\n+a\r\n~2\r\n:1\r\n*1\r\n_\r\n", "|1\r\n+ttl\r\n*1\r\n:3\r\n:9\r\n",
        "*2\r\n|1\r\n+a\r\n+b\r\n:1\r\n:2\r\n", "$?\r\n;2\r\nab\r\n;1\r\nc\r\n;0\r\n",
        "*?\r\n:1\r\n%?\r\n+a\r\n*1\r\n:2\r\n.\r\n.\r\n",
        ">2\r\n$10\r\ninvalidate\r\n*1\r\n$1\r\nk\r\n:1\r\n", "$0\r\n\r\n"}) {
    const Decoded decoded(Wire()
                              .open()
                              .request(array({"EVAL", "s", "0"}) + array({"GET", "a"}) + array({"GET", "b"}))
                              .reply(reply + blob(5) + kNil));
    EXPECT_EQ(decoded.sizes(), (Counts{{"a", 5}})) << reply;
    EXPECT_EQ(decoded.misses, (Counts{{"b", 1}})) << reply;
  }
}

TEST(Protocol, AMovedElementLeavesOneListAndJoinsTheOther) {
  for (const char* command : {"RPOPLPUSH", "BRPOPLPUSH", "LMOVE", "BLMOVE"}) {
    Decoded decoded(Wire().open().exchange({command, "from", "to", "0"}, blob(3)));
    EXPECT_EQ(decoded.observations["from"].at(0).change, SizeObservation::Change::kRemoved) << command;
    EXPECT_EQ(decoded.observations["to"].at(0).change, SizeObservation::Change::kAdded) << command;
    EXPECT_EQ(decoded.observations["to"].at(0).elements, decoded.observations["from"].at(0).elements)
        << command;
  }
}

TEST(Protocol, DeepNestingCostsNothing) {
  std::string deep;
  for (int level = 0; level < 100'000; ++level) deep += "*1\r\n";
  EXPECT_EQ(Decoded(Wire().open().exchange({"EVAL", "s", "0"}, deep + ":1\r\n").exchange({"GET", "k"}, kNil))
                .misses,
            (Counts{{"k", 1}}));
}

TEST(Protocol, InlineQuotingAndLetterCase) {
  const Decoded decoded(Wire()
                            .open()
                            .request("gEt \"a b\\x41\\n\"\r\n\r\nGET 'it\\'s'\nget a\"b c\"\r\nNOSUCH k\r\n")
                            .reply("$-1\r\n$-1\r\n$-1\r\n-ERR unknown\r\n"));
  EXPECT_EQ(decoded.misses, (Counts{{"a bA\n", 1}, {"it's", 1}, {"ab c", 1}}));
  EXPECT_EQ(decoded.commands, (Counts{{"get", 3}, {"other", 1}}));
}

TEST(Protocol, EveryCommandIsFoundAndNoNearMiss) {
  for (const Command& command : all_commands()) {
    const std::string name(command.name);
    EXPECT_EQ(find_command(name).id, command.id) << name;
    EXPECT_EQ(find_command(name + "~").id, 0) << name;
    EXPECT_EQ(find_command(name + name).id, 0) << name;
  }
  EXPECT_EQ(all_commands()[0].role, Role::kPlain) << "a role names a command that is in no table";
}

TEST(Protocol, ModuleCommands) {
  Wire wire;
  wire.open()
      .exchange({"JSON.MGET", "a", "b", "$.path"}, "*0\r\n")
      .exchange({"TS.MADD", "c", "1", "2", "d", "1", "2"}, "*0\r\n");
  wire.exchange({"CMS.MERGE", "e", "1", "f", "WEIGHTS", "1"}, kOk)
      .exchange({"FT.SEARCH", "index", "query"}, "*0\r\n");
  EXPECT_EQ(Decoded(wire).accesses, (Counts{{"a", 1}, {"b", 1}, {"c", 1}, {"d", 1}, {"e", 1}, {"f", 1}}));
}

TEST(Protocol, EachPartGoesToItsOwnKey) {
  const Decoded decoded(Wire()
                            .open()
                            .exchange({"MGET", "a", "b"}, "*2\r\n" + blob(100) + kNil)
                            .exchange({"MSET", "c", std::string(50, 'x'), "d", "y"}, kOk));
  EXPECT_EQ(decoded.sizes(), (Counts{{"a", 100}, {"c", 50}, {"d", 1}}));
  EXPECT_EQ(decoded.bytes_out, (Counts{{"a", 108 + 2}, {"b", 5 + 2}, {"c", 3}, {"d", 2}}));
  EXPECT_EQ(decoded.bytes_in, (Counts{{"a", 14}, {"b", 14}, {"c", 7 + 57 + 7}, {"d", 7 + 7 + 7}}));
}

TEST(Protocol, AReplyThatNamesItsKeyGivesItTheBytes) {
  const std::string entries = "*1\r\n*2\r\n" + bulk("1-0") + array({"field", std::string(500, 'x')});
  const std::string long_name(2000, 'b');
  struct Case {
    std::vector<std::string> words;
    std::vector<std::pair<std::string, std::string>> parts;
  };
  for (const Case& known : std::vector<Case>{
           {{"BRPOP", "a", "b", "c", "1"}, {{"b", array({"b", "element"})}}},
           {{"BLPOP", "a", long_name, "1"}, {{stored_name(long_name), array({long_name, "element"})}}},
           {{"BZPOPMIN", "a", "message", "1"}, {{"message", array({"message", "member", "1"})}}},
           {{"LMPOP", "2", "a", "b", "LEFT"}, {{"a", "*2\r\n" + bulk("a") + array({"b", "b"})}}},
           {{"XREAD", "STREAMS", "a", "b", "c", "0", "0", "0"},
            {{"a", "*2\r\n*2\r\n" + bulk("a") + entries}, {"c", "*2\r\n" + bulk("c") + entries}}},
           {{"XREAD", "STREAMS", "a", "b", "c", "0", "0", "0"},
            {{"b", "%2\r\n" + bulk("b") + entries}, {"c", bulk("c") + entries}}},
           {{"JSON.MGET", "a", "b", "$"}, {{"a", "*2\r\n" + blob(9)}, {"b", blob(99)}}}}) {
    std::string reply;
    for (const auto& [key, bytes] : known.parts) reply += bytes;
    Wire split = Wire().open().request(array(known.words));
    for (const char byte : reply) split.reply({&byte, 1});
    for (Decoded decoded : {Decoded(Wire().open().exchange(known.words, reply)), Decoded(split)}) {
      std::erase_if(decoded.bytes_out, [](const auto& entry) { return entry.second == 0; });
      EXPECT_EQ(decoded.bytes_out.size(), known.parts.size()) << known.words[0];
      for (const auto& [key, bytes] : known.parts)
        EXPECT_NEAR(static_cast<double>(decoded.bytes_out[key]), static_cast<double>(bytes.size()), 2)
            << known.words[0];
    }
  }
}

TEST(Protocol, OnlyTheServerCanMakeAConnectionAReplicationLink) {
  const std::string stream = array({"SET", "copied", "x"});
  const auto accesses_after = [&](const std::vector<std::string>& words, const std::string& reply) {
    Wire wire = Wire().open().request(array(words));
    if (!reply.empty()) wire.reply(reply);
    return Decoded(wire.exchange({"LRANGE", "k", "0", "-1"}, stream).exchange({"GET", "k"}, kNil))
        .accesses["k"];
  };
  EXPECT_EQ(accesses_after({"PSYNC", "?", "-1"}, "-NOPERM no\r\n"), 2);
  EXPECT_EQ(accesses_after({"SYNC"}, "-ERR no\r\n"), 2);
  EXPECT_EQ(accesses_after({"CLUSTER", "SYNCSLOTS", "ESTABLISH"}, "-ERR no\r\n"), 2);
  EXPECT_EQ(accesses_after({"REPLCONF", "ACK", "1"}, ""), 2);
  EXPECT_EQ(accesses_after({"REPLCONF", "ACK", "1"}, "-NOPERM no\r\n"), 2);
  EXPECT_EQ(accesses_after({"CLIENT", "SETNAME", "keyheat-fleet"}, kOk), 2);
  EXPECT_EQ(accesses_after({"PSYNC", "?", "-1"}, "+FULLRESYNC id 0\r\n"), 0);
  EXPECT_EQ(accesses_after({"SYNC"}, "\n"), 0);
  EXPECT_EQ(accesses_after({"CLUSTER", "SYNCSLOTS", "ESTABLISH"}, kOk), 0);
  EXPECT_EQ(
      Decoded(Wire().request(array({"REPLCONF", "ACK", "1"})).wait(kSecond).exchange({"GET", "k"}, kNil))
          .misses["k"],
      1);
}

TEST(Protocol, Transactions) {
  Wire wire;
  const auto queue = [&](const std::vector<std::string>& words) { wire.exchange(words, "+QUEUED\r\n"); };
  wire.open().exchange({"MULTI"}, kOk);
  queue({"SET", "discarded", "value"});
  wire.exchange({"DISCARD"}, kOk).exchange({"MULTI"}, kOk);
  queue({"SET", "watched", "value"});
  wire.exchange({"EXEC"}, "*-1\r\n").exchange({"MULTI"}, kOk);
  queue({"SELECT", "2"});
  queue({"MGET", "a", "b"});
  queue({"INCR", "wrong"});
  queue({"GET", "c"});
  wire.exchange({"EXEC"}, "*4\r\n+OK\r\n*2\r\n" + blob(3) + kNil + "-WRONGTYPE no\r\n" + blob(9));
  const Decoded decoded(wire);
  EXPECT_EQ(decoded.sizes(), (Counts{{"a", 3}, {"c", 9}}));
  EXPECT_EQ(decoded.misses, (Counts{{"b", 1}}));
  EXPECT_EQ(decoded.errors, (Counts{{"WRONGTYPE", 1}}));
  EXPECT_EQ(decoded.accesses.size(), 6);
  EXPECT_EQ(decoded.databases.at("c"), 2);
}

TEST(Protocol, RepliesOffAndSkipped) {
  Wire wire;
  wire.open()
      .request(array({"CLIENT", "REPLY", "SKIP"}) + array({"GET", "skipped"}))
      .exchange({"GET", "a"}, kNil);
  wire.request(array({"CLIENT", "REPLY", "OFF"}) + array({"GET", "off"}))
      .exchange({"CLIENT", "REPLY", "ON"}, kOk)
      .exchange({"GET", "b"}, kNil);
  wire.request(array({"CLIENT", "REPLY", "OFF"}))
      .exchange({"RESET"}, "+RESET\r\n")
      .exchange({"GET", "c"}, kNil);
  const Decoded decoded(wire);
  EXPECT_EQ(decoded.misses, (Counts{{"a", 1}, {"b", 1}, {"c", 1}}));
  EXPECT_EQ(decoded.accesses.size(), 5);
  EXPECT_EQ(decoded.health[Stat::kUnpairedCommands], 0);
}

TEST(Protocol, PubSubIsNotAReplyButAListThatLooksLikeItIs) {
  const auto confirmation = [](const char* word, int count) {
    return fmt::format("*3\r\n{}{}:{}\r\n", bulk(word), bulk("c"), count);
  };
  Wire wire;
  wire.open().exchange({"SUBSCRIBE", "c", "d"}, confirmation("subscribe", 1) + confirmation("subscribe", 2));
  wire.request(array({"UNSUBSCRIBE"}) + array({"LRANGE", "list", "0", "-1"}) + array({"GET", "k"}));
  wire.reply(array({"message", "c", "text"}) + confirmation("unsubscribe", 1) +
             confirmation("unsubscribe", 0));
  wire.reply(array({"message", "a", "b"}) + kNil);
  const Decoded decoded(wire);
  EXPECT_EQ(decoded.sizes(), (Counts{{"list", 9}}));
  EXPECT_EQ(decoded.misses, (Counts{{"k", 1}}));
}

TEST(Protocol, ErrorsLatencyAndNames) {
  Wire wire;
  wire.open()
      .exchange({"HELLO", "3", "AUTH", "setname", "secret", "SETNAME", "web"}, "%0\r\n")
      .exchange({"CLIENT", "SETINFO", "lib-name", "jedis"}, kOk);
  wire.exchange({"SET", "k", "v"}, "-MOVED 1 10.0.0.6:6379\r\n")
      .exchange({"EVAL", "s", "0"}, "-hunter2 is wrong\r\n");
  wire.request(array({"GET", "slow"}))
      .wait(200 * kSecond)
      .reply(kNil)
      .request(array({"BLPOP", "q", "0"}))
      .wait(kSecond)
      .reply("*-1\r\n");
  const Decoded decoded(wire);
  EXPECT_EQ(decoded.client.name + "/" + decoded.client.library, "web/jedis");
  EXPECT_EQ(decoded.errors, (Counts{{"MOVED", 1}, {"other", 1}}));
  EXPECT_EQ(decoded.latency.at("get") / kSecond, 200);
  EXPECT_FALSE(decoded.latency.contains("blpop"));
  EXPECT_EQ(decoded.accesses, (Counts{{"k", 1}, {"slow", 1}, {"q", 1}}));
  EXPECT_EQ(decoded.misses, (Counts{{"slow", 1}}));
  EXPECT_TRUE(decoded.sizes().empty());
}

TEST(Protocol, OnlyProofOfAbsenceIsAMiss) {
  Wire wire;
  wire.open()
      .exchange({"HGET", "no1", "f"}, kNil)
      .exchange({"ZSCORE", "no2", "m"}, kNil)
      .exchange({"LINDEX", "no3", "1"}, kNil);
  wire.exchange({"EXISTS", "no4", "no5"}, ":1\r\n")
      .exchange({"TTL", "no6"}, ":-1\r\n")
      .exchange({"SET", "no7", "v", "GET"}, kNil);
  wire.exchange({"EXISTS", "a"}, ":0\r\n")
      .exchange({"HGETALL", "b"}, "%0\r\n")
      .exchange({"SMEMBERS", "c"}, "*0\r\n");
  wire.exchange({"TYPE", "d"}, "+none\r\n")
      .exchange({"TTL", "e"}, ":-2\r\n")
      .exchange({"GETDEL", "f"}, "_\r\n");
  EXPECT_EQ(Decoded(wire).misses, (Counts{{"a", 1}, {"b", 1}, {"c", 1}, {"d", 1}, {"e", 1}, {"f", 1}}));
}

TEST(Protocol, SizesAreExactOnlyWhereTheReplyCoversTheKey) {
  struct Case {
    std::vector<std::string> words;
    std::string reply;
    uint32_t elements;
    bool exact;
  };
  const std::string four = array({"a", "1", "b", "2"});
  for (const Case& known :
       std::vector<Case>{{{"HGETALL", "k"}, four, 2, true},
                         {{"HGETALL", "k"}, "%2" + four.substr(2), 2, true},
                         {{"HSCAN", "k", "0"}, "*2\r\n" + bulk("9") + four, 2, false},
                         {{"HSCAN", "k", "0", "NOVALUES"}, "*2\r\n" + bulk("9") + four, 4, false},
                         {{"LRANGE", "k", "0", "-1"}, four, 4, true},
                         {{"LRANGE", "k", "0", "3"}, four, 4, false},
                         {{"LRANGE", "k", "10", "99"}, four, 14, true},
                         {{"LRANGE", "k", "-4", "-1"}, four, 4, false},
                         {{"ZRANGE", "k", "0", "-1", "WITHSCORES"}, four, 2, true},
                         {{"ZRANGE", "k", "0", "-1", "WITHSCORES"}, "*1\r\n*2\r\n$1\r\na\r\n,1\r\n", 1, true},
                         {{"ZRANGE", "k", "5000", "9000", "BYSCORE"}, four, 4, false},
                         {{"RPUSH", "k", "x"}, ":70\r\n", 70, true},
                         {{"XLEN", "k"}, ":70\r\n", 70, true}}) {
    const SizeObservation observation =
        Decoded(Wire().open().exchange(known.words, known.reply)).observations.at("k").back();
    EXPECT_EQ(std::pair(observation.elements, observation.exact_elements),
              std::pair(known.elements, known.exact))
        << array(known.words);
  }
  Wire wire;
  wire.open()
      .exchange({"MEMORY", "USAGE", "a"}, ":41000000\r\n")
      .exchange({"SRANDMEMBER", "b", "-4"}, four)
      .exchange({"SET", "c", "v", "NX"}, kNil);
  EXPECT_TRUE(Decoded(wire).observations.empty());
}

TEST(Protocol, LongKeysStayApartHoweverTheyAreSplit) {
  const std::string first = std::string(5000, 'k') + "1";
  const std::string request = array({"GET", first});
  Wire wire;
  wire.open().exchange({"GET", first}, kNil).exchange({"GET", std::string(5000, 'k') + "2"}, kNil);
  wire.request(request.substr(0, 100)).request(request.substr(100)).reply(kNil);
  EXPECT_EQ(Decoded(wire).accesses.at(stored_name(first)), 2);
}

TEST(Protocol, MoreUnansweredRequestsThanTheLimit) {
  constexpr size_t kRequests = Session::kMaxUnanswered + 100;
  std::string requests;
  std::string replies;
  for (size_t count = 0; count < kRequests; ++count) {
    requests += array({"GET", "k"});
    replies += blob(1);
  }
  const Decoded decoded(Wire().open().request(requests + array({"GET", "last"})).reply(replies + kNil));
  EXPECT_EQ(decoded.accesses, (Counts{{"k", kRequests}, {"last", 1}}));
  EXPECT_EQ(decoded.misses, (Counts{{"last", 1}}));
  EXPECT_EQ(decoded.health[Stat::kUnpairedCommands], Session::kMaxUnanswered + 1);
}

}  // namespace
}  // namespace keyheat::test
