// Programs' names, and the accounts of TLS that is not read.
#include <gtest/gtest.h>

#include "capture/encrypted_traffic.h"
#include "capture/tls/coverage.h"
#include "capture/tls/unrouted.h"

namespace keyheat {
namespace {

std::shared_ptr<const Program> program(const std::string& name) {
  return std::make_shared<const Program>(Program::of(name, "/"));
}

TEST(Program, IsInAUnitOrAContainer) {
  const std::string id = "0123456789ab" + std::string(52, 'f');
  for (const std::string& cgroup : {id, "docker-" + id + ".scope", ("cri-containerd-" + id).substr(0, 71)})
    EXPECT_EQ(Program::of("node", cgroup).text(), "node in container 0123456789ab");
  EXPECT_EQ(Program::of("node", "shop-feed.service").text(), "node in shop-feed.service");
  EXPECT_EQ(Program::of("a\x1b", "").text(), "a\\x1b");
}

TEST(EncryptedTraffic, HasSharesOfEachServersLastMinute) {
  const ServerId one{{{}, 1}};
  const ServerId two{{{}, 2}};
  EncryptedTraffic traffic;
  traffic.add(one, program("gone"), 5000, false, 100 * kSecond);
  traffic.add(one, program("java"), 100, false, 150 * kSecond);
  traffic.add(one, program("java"), 150, false, 160 * kSecond);
  traffic.add(one, program("node"), 750, true, 160 * kSecond);
  traffic.add(two, program("node"), 9000, true, 160 * kSecond);
  const std::vector<UnreadTraffic> rows = traffic.unread(161 * kSecond);
  ASSERT_EQ(rows.size(), 1);
  EXPECT_EQ(rows[0].program->name, "java");
  EXPECT_DOUBLE_EQ(rows[0].share, 0.25);
  EXPECT_TRUE(traffic.unread(221 * kSecond).empty());
}

TEST(EncryptedTraffic, KeepsTheBytesOfProgramsPastItsBound) {
  EncryptedTraffic traffic;
  for (size_t index = 0; index < EncryptedTraffic::kMaxRows + 10; ++index)
    traffic.add({}, program(std::to_string(index)), 1, false, kSecond);
  const std::vector<UnreadTraffic> rows = traffic.unread(kSecond);
  ASSERT_EQ(rows.size(), EncryptedTraffic::kMaxRows + 1);
  EXPECT_EQ(rows[0].program, nullptr);
  EXPECT_EQ(rows[0].bytes, 10);
}

TEST(TlsCoverage, ShortLivedProcessesShowOnceTheirProgramHasHadItsMoment) {
  TlsCoverage coverage;
  EXPECT_TRUE(coverage.is_read(1, 7, 100, 10 * kSecond));
  EXPECT_FALSE(coverage.is_read(2, 7, 100, 12 * kSecond));
  EXPECT_EQ(coverage.take_unprobed(), (std::set<pid_t>{1, 2}));
}

TEST(TlsCoverage, AProbedProcessThatNeverSpeaksIsNotRead) {
  TlsCoverage coverage;
  coverage.on_probed(1);
  EXPECT_TRUE(coverage.is_read(1, 7, 1 << 20, 10 * kSecond));
  EXPECT_FALSE(coverage.is_read(1, 7, 1, 20 * kSecond));
  coverage.on_speaks(1);
  EXPECT_TRUE(coverage.is_read(1, 7, 1, 20 * kSecond));
}

TEST(UnroutedRecords, AreBoundedInBytesAndTime) {
  UnroutedRecords records;
  const std::string payload(UnroutedRecords::kMaxBytes / 2, 'x');
  EXPECT_TRUE(records.add({.flow = 1}, payload));
  EXPECT_FALSE(records.add({.flow = 2}, payload));
  EXPECT_EQ(records.expire(UnroutedRecords::kMaxWait), 0);
  EXPECT_EQ(records.expire(UnroutedRecords::kMaxWait + 1), 1);
  EXPECT_TRUE(records.add({.flow = 2}, payload));
  EXPECT_EQ(records.take(2).at(0).payload, payload);
}

}  // namespace
}  // namespace keyheat
