// Hits, and the signal that a write may have gone unseen.
#include <gtest/gtest.h>

#include "tests/support/decoded.h"

namespace keyheat::test {
namespace {

constexpr const char* kNil = "$-1\r\n";
constexpr const char* kOk = "+OK\r\n";
constexpr const char* kQueued = "+QUEUED\r\n";

Wire opened() { return Wire().open().exchange({"PING"}, "+PONG\r\n"); }

// Whether a lost write is reported, when the connection goes on with a read.
bool loses_write(Wire wire) { return Decoded(wire.exchange({"GET", "next"}, kNil)).may_have_lost_write; }

TEST(Hits, OnlyAReadWithAGoodReplyHits) {
  Wire wire = opened();
  wire.exchange({"GET", "fast"}, blob(1)).exchange({"GET", "absent"}, kNil);
  wire.exchange({"GET", "wrong"}, "-WRONGTYPE no\r\n").exchange({"SET", "written", "v"}, kOk);
  wire.exchange({"GETDEL", "taken"}, blob(1)).exchange({"GETEX", "kept", "EX", "5"}, blob(1));
  wire.exchange({"MGET", "part", "absent"}, "*2\r\n" + blob(1) + kNil);
  wire.exchange({"MULTI"}, kOk).exchange({"GET", "queued"}, kQueued).exchange({"EXEC"}, "*1\r\n" + blob(1));
  wire.request(array({"GET", "late"})).wait(kSecond).reply(blob(1)).request(array({"GET", "unanswered"}));
  EXPECT_EQ(Decoded(wire).hits,
            (Counts{{"fast", 1}, {"taken", 1}, {"kept", 1}, {"part", 1}, {"queued", 1}, {"late", 1}}));
}

TEST(LostWrite, IsReportedForRequestBytesThatWereNotDecoded) {
  EXPECT_TRUE(loses_write(opened().request(array({"SET", "k", "v"})).lost().reply(kOk)));
  EXPECT_TRUE(loses_write(opened().request("*2\r\n#nonsense\r\n")));
}

TEST(LostWrite, IsReportedForTheLostKeyOfAWriteOnly) {
  const auto cut_key = [](const std::string& command, const char* reply) {
    return opened()
        .request("*2\r\n" + bulk(command) + "$4\r\na")
        .request("bc")
        .lost()
        .request("d\r\n")
        .reply(reply);
  };
  EXPECT_TRUE(loses_write(cut_key("DEL", ":1\r\n")));
  EXPECT_FALSE(loses_write(cut_key("GET", kNil)));
}

TEST(LostWrite, IsReportedForTheLostReplyOfAWriteOnly) {
  EXPECT_TRUE(loses_write(opened().exchange({"SET", "k", "v"}, kOk).lost()));
  EXPECT_TRUE(loses_write(opened().exchange({"FLUSHALL"}, kOk).lost()));
  EXPECT_TRUE(loses_write(opened().exchange({"BLPOP", "q", "0"}, array({"q", "v"})).lost()));
  EXPECT_FALSE(loses_write(opened().exchange({"GET", "k"}, kNil).lost()));
}

TEST(LostWrite, FollowsTransactions) {
  const auto queue = [](const char* command) {
    return opened().exchange({"MULTI"}, kOk).exchange({command, "k"}, kQueued);
  };
  EXPECT_TRUE(loses_write(queue("INCR").exchange({"EXEC"}, "*1\r\n:1\r\n").lost()));
  EXPECT_FALSE(loses_write(queue("STRLEN").exchange({"EXEC"}, "*1\r\n:1\r\n").lost()));
  EXPECT_FALSE(loses_write(queue("INCR").exchange({"EXEC"}, "*1\r\n:1\r\n")));
  EXPECT_FALSE(loses_write(queue("INCR").exchange({"DISCARD"}, kOk)));
  EXPECT_FALSE(Decoded(queue("INCR")).may_have_lost_write);
  EXPECT_TRUE(Decoded(Wire().exchange({"EXEC"}, "*1\r\n:1\r\n")).may_have_lost_write);
}

TEST(LostWrite, IsNotReportedForAClientThatClosesWhileBlocked) {
  for (Wire wire : {opened(), Wire(), Wire().exchange({"BLPOP", "q", "1"}, "*-1\r\n")}) {
    wire.request(array({"BLPOP", "q", "0"})).wait(5 * kSecond);
    wire.add(0, Segment::kFin | Segment::kAck, "").add(1, Segment::kFin | Segment::kAck, "");
    const Decoded decoded(wire);
    EXPECT_TRUE(decoded.commands.contains("blpop"));
    EXPECT_FALSE(decoded.may_have_lost_write);
  }
}

TEST(LostWrite, IsNotReportedForARequestThatTheServerNeverGotWhole) {
  EXPECT_FALSE(Decoded(opened().request("*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$9\r\ncut")).may_have_lost_write);
}

}  // namespace
}  // namespace keyheat::test
