// A member's bookkeeping: its copy of the hot set, and what it has yet to send.
#include <gtest/gtest.h>

#include <set>

#include "core/key_name.h"
#include "fleet/store/backlog.h"
#include "fleet/store/hot_set.h"
#include "fleet/store/shards.h"

namespace keyheat::test {
namespace {

using Kind = FleetEvent::Kind;

struct Listener final : HotSetListener {
  void on_hot(const HotKey& key, Nanos /*clock_offset*/) override { hot.insert(key.key); }
  void on_cold(const std::string& key) override { hot.erase(key); }
  void on_invalidate(const std::string& /*key*/) override { ++invalidations; }

  std::set<std::string> hot;
  int invalidations = 0;
};

// One shard of a store.
struct Model {
  FleetEvent toggle(const std::string& key) {
    const bool heats = hot.insert(key).second || hot.erase(key) == 0;
    ++status.position.seq;
    return {heats ? Kind::kHot : Kind::kCold, {{key}}, "all", status.position};
  }
  void list_into(HotSet& hot_set, Nanos now) const {
    std::vector<HotKey> keys;
    for (const std::string& key : hot) keys.push_back({key});
    hot_set.replace(0, status, keys, now);
  }

  std::set<std::string> hot;
  ShardStatus status{.position = {1, 0}};
};

TEST(HotSet, EndsUpRightOrKnowsThatItIsNotWhateverIsLostOrLate) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    std::mt19937 random(seed);
    Listener listener;
    HotSet hot_set(listener, 3600 * kSecond);
    hot_set.restart(1);
    Model store;
    std::deque<FleetEvent> in_flight;
    Nanos now = 0;
    const bool is_lossy = seed % 2 == 0;
    store.list_into(hot_set, ++now);
    const auto deliver = [&] {
      if (!is_lossy || random() % 10 != 0) hot_set.apply(in_flight.front(), ++now);
      in_flight.pop_front();
    };
    for (int step = 0; step < 60; ++step) {
      const auto choice = random() % 20;
      if (choice < 9) in_flight.push_back(store.toggle(std::to_string(random() % 6)));
      if (choice >= 9 && choice < 16 && !in_flight.empty()) deliver();
      if (choice == 16) hot_set.check(0, store.status, ++now);
      if (choice == 17 || choice == 18) store.list_into(hot_set, ++now);
      if (choice == 19 && is_lossy) store = {.status = {.position = {store.status.position.epoch + 1, 0}}};
    }
    while (!in_flight.empty()) deliver();
    hot_set.check(0, store.status, ++now);
    const bool is_sure = hot_set.is_in_sync() && !hot_set.has_missed_events(now + kSecond);
    EXPECT_TRUE(is_sure || is_lossy) << seed;
    if (!is_sure) {
      hot_set.restart(1);
      store.list_into(hot_set, ++now);
    }
    EXPECT_EQ(listener.hot, store.hot) << seed;
  }
}

TEST(HotSet, NoticesAFailoverToAnOlderReplica) {
  Listener listener;
  HotSet hot_set(listener, kSecond);
  hot_set.restart(1);
  Model store;
  const Model replica = store;
  store.list_into(hot_set, 1);
  hot_set.apply(store.toggle("a"), 3);
  hot_set.check(0, replica.status, 2);
  EXPECT_TRUE(hot_set.is_in_sync()) << "that status was asked for before the event";
  hot_set.check(0, replica.status, 4);
  EXPECT_FALSE(hot_set.is_in_sync());
}

TEST(HotSet, HeedsEveryInvalidationButOnlyNumberedVerdicts) {
  Listener listener;
  HotSet hot_set(listener, kSecond);
  hot_set.restart(1);
  for (const char* message :
       {R"({"event": "invalidate", "keys": ["a"]})", R"({"event": "hot", "keys": ["a"]})"})
    hot_set.apply(read_event(message, 0).value_or(FleetEvent()), 1);
  EXPECT_EQ(listener.invalidations, 1);
  EXPECT_TRUE(listener.hot.empty());
}

TEST(StoreProtocol, OtherMessagesAreNoEvents) {
  for (const char* message :
       {"", "3", "[]", R"({"event": "new"})", R"({"event": "flush", "db": 1})",
        R"({"event": "hot", "keys": [1]})", R"({"event": "hot", "keys": ["a"], "about": []})",
        R"({"event": "cold", "seq": "1"})"})
    EXPECT_FALSE(read_event(message, 0)) << message;
  EXPECT_FALSE(read_event(std::string(1 << 20, '['), 0));
}

TEST(StoreProtocol, EachShardsTagLiesInItsOwnSlots) {
  for (size_t shard = 0; shard < kClusterShards; ++shard)
    EXPECT_EQ(cluster_slot(shard_tag(shard, kClusterShards)).value_or(0) / 1024U, shard);
}

TEST(Backlog, IsBoundedAndAccountsForEveryReport) {
  ReportBuffer buffer;
  Backlog backlog;
  size_t dropped = 0;
  for (int round = 0; round < 3; ++round) {
    for (int key = 0; key < 70'000; ++key) buffer.count(Measure::kAccesses, std::to_string(key), 1, 0);
    dropped += backlog.add(buffer.take_counts(), kClusterShards, round * kSecond);
  }
  EXPECT_EQ(buffer.dropped, 3 * (70'000 - ReportBuffer::kMaxKeys));
  size_t kept = 0;
  for (int64_t last = 0; backlog.next(0) != nullptr; kept += backlog.pop(0)) {
    const Backlog::Entry* entry = backlog.next(0);
    EXPECT_LE(entry->reports, Backlog::kMaxReportsPerBatch);
    const int64_t batch = entry->fields["batch"];
    EXPECT_LT(std::exchange(last, batch), batch);
  }
  EXPECT_GT(dropped, ReportBuffer::kMaxKeys);
  EXPECT_EQ(dropped + kept + backlog.add({}, kClusterShards, 60 * kSecond), 3 * ReportBuffer::kMaxKeys);
}

TEST(ReportBuffer, PastItsQuotaTheLargestGoFirstThenTheOldestAndNothingIsLost) {
  ReportBuffer buffer;
  buffer.count(Measure::kAccesses, "new", 1, 2);
  buffer.count(Measure::kAccesses, "old", 1, 1);
  buffer.count(Measure::kAccesses, "large", 2, 3);
  for (const auto& [key, since] : {std::pair("large", 3), {"old", 1}, {"new", 2}}) {
    auto [accesses, bytes, misses] = buffer.take_counts({1, 1, 1});
    EXPECT_EQ(accesses.size(), 1U);
    EXPECT_EQ(accesses[key].since, since);
  }
}

TEST(ReportBuffer, TooManyInvalidationsBecomeALoss) {
  ReportBuffer buffer;
  for (size_t key = 0; key <= ReportBuffer::kMaxKeys; ++key) buffer.invalidate(std::to_string(key));
  const ReportBuffer::Invalidations invalidations = buffer.take_invalidations();
  EXPECT_EQ(invalidations.written.size(), ReportBuffer::kMaxKeys);
  EXPECT_TRUE(invalidations.lost);
  EXPECT_FALSE(invalidations.flush);
}

}  // namespace
}  // namespace keyheat::test
