// A member's bookkeeping: its mirror of the hot set, and what it has yet to send.
#include <gtest/gtest.h>

#include <set>

#include "core/key_name.h"
#include "fleet/store/backlog.h"
#include "fleet/store/mirror.h"
#include "fleet/store/parts.h"

namespace keyheat::test {
namespace {

using Kind = FleetEvent::Kind;

struct Watcher final : HotSetWatcher {
  void on_hot(const HotKey& key, Nanos /*clock_offset*/) override { hot.insert(key.key); }
  void on_cold(const std::string& key) override { hot.erase(key); }
  void on_invalidate(const std::string& /*key*/) override { ++invalidations; }

  std::set<std::string> hot;
  int invalidations = 0;
};

// One part of a store.
struct Model {
  FleetEvent toggle(const std::string& key) {
    const bool heats = hot.insert(key).second || hot.erase(key) == 0;
    ++status.position.seq;
    return {heats ? Kind::kHot : Kind::kCold, {{key}}, "all", status.position};
  }
  void list_into(Mirror& mirror, Nanos now) const {
    std::vector<HotKey> keys;
    for (const std::string& key : hot) keys.push_back({key});
    mirror.replace(0, status, keys, now);
  }

  std::set<std::string> hot;
  PartStatus status{.position = {1, 0}};
};

TEST(Mirror, EndsUpRightOrKnowsThatItIsNotWhateverIsLostOrLate) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    std::mt19937 random(seed);
    Watcher watcher;
    Mirror mirror(watcher, 3600 * kSecond);
    mirror.restart(1);
    Model store;
    std::deque<FleetEvent> in_flight;
    Nanos now = 0;
    const bool is_lossy = seed % 2 == 0;
    store.list_into(mirror, ++now);
    const auto deliver = [&] {
      if (!is_lossy || random() % 10 != 0) mirror.apply(in_flight.front(), ++now);
      in_flight.pop_front();
    };
    for (int step = 0; step < 60; ++step) {
      const auto choice = random() % 20;
      if (choice < 9) in_flight.push_back(store.toggle(std::to_string(random() % 6)));
      if (choice >= 9 && choice < 16 && !in_flight.empty()) deliver();
      if (choice == 16) mirror.check(0, store.status, ++now);
      if (choice == 17 || choice == 18) store.list_into(mirror, ++now);
      if (choice == 19 && is_lossy) store = {.status = {.position = {store.status.position.epoch + 1, 0}}};
    }
    while (!in_flight.empty()) deliver();
    mirror.check(0, store.status, ++now);
    const bool is_sure = mirror.is_in_step() && !mirror.is_deaf(now + kSecond);
    EXPECT_TRUE(is_sure || is_lossy) << seed;
    if (!is_sure) {
      mirror.restart(1);
      store.list_into(mirror, ++now);
    }
    EXPECT_EQ(watcher.hot, store.hot) << seed;
  }
}

TEST(Mirror, NoticesAFailoverToAnOlderReplica) {
  Watcher watcher;
  Mirror mirror(watcher, kSecond);
  mirror.restart(1);
  Model store;
  const Model replica = store;
  store.list_into(mirror, 1);
  mirror.apply(store.toggle("a"), 3);
  mirror.check(0, replica.status, 2);
  EXPECT_TRUE(mirror.is_in_step()) << "that status was asked for before the event";
  mirror.check(0, replica.status, 4);
  EXPECT_FALSE(mirror.is_in_step());
}

TEST(Mirror, HeedsEveryInvalidationButOnlyNumberedVerdicts) {
  Watcher watcher;
  Mirror mirror(watcher, kSecond);
  mirror.restart(1);
  for (const char* message :
       {R"({"event": "invalidate", "keys": ["a"]})", R"({"event": "hot", "keys": ["a"]})"})
    mirror.apply(read_event(message, 0).value_or(FleetEvent()), 1);
  EXPECT_EQ(watcher.invalidations, 1);
  EXPECT_TRUE(watcher.hot.empty());
}

TEST(StoreProtocol, OtherMessagesAreNoEvents) {
  for (const char* message :
       {"", "3", "[]", R"({"event": "new"})", R"({"event": "flush", "db": 1})",
        R"({"event": "hot", "keys": [1]})", R"({"event": "hot", "keys": ["a"], "about": []})",
        R"({"event": "cold", "seq": "1"})"})
    EXPECT_FALSE(read_event(message, 0)) << message;
  EXPECT_FALSE(read_event(std::string(1 << 20, '['), 0));
}

TEST(StoreProtocol, EachPartsTagLiesInItsOwnSlots) {
  for (size_t part = 0; part < kClusterParts; ++part)
    EXPECT_EQ(cluster_slot(part_tag(part, kClusterParts)).value_or(0) / 1024U, part);
}

TEST(Backlog, IsBoundedAndAccountsForEveryReport) {
  Outbox outbox;
  Backlog backlog;
  size_t dropped = 0;
  for (int round = 0; round < 3; ++round) {
    for (int key = 0; key < 70'000; ++key) outbox.count(Measure::kAccesses, std::to_string(key), 1, 0);
    dropped += backlog.add(outbox.take_counts(), kClusterParts, round * kSecond);
  }
  EXPECT_EQ(outbox.dropped, 3 * (70'000 - Outbox::kMaxKeys));
  size_t kept = 0;
  for (int64_t last = 0; backlog.next(0) != nullptr; kept += backlog.pop(0)) {
    const Backlog::Entry* entry = backlog.next(0);
    EXPECT_LE(entry->reports, Backlog::kMaxReportsInABatch);
    const int64_t batch = entry->fields["batch"];
    EXPECT_LT(std::exchange(last, batch), batch);
  }
  EXPECT_GT(dropped, Outbox::kMaxKeys);
  EXPECT_EQ(dropped + kept + backlog.add({}, kClusterParts, 60 * kSecond), 3 * Outbox::kMaxKeys);
}

TEST(Outbox, PastItsQuotaTheLargestGoFirstThenTheOldestAndNothingIsLost) {
  Outbox outbox;
  outbox.count(Measure::kAccesses, "new", 1, 2);
  outbox.count(Measure::kAccesses, "old", 1, 1);
  outbox.count(Measure::kAccesses, "large", 2, 3);
  for (const auto& [key, since] : {std::pair("large", 3), {"old", 1}, {"new", 2}}) {
    auto [accesses, bytes, misses] = outbox.take_counts({1, 1, 1});
    EXPECT_EQ(accesses.size(), 1U);
    EXPECT_EQ(accesses[key].since, since);
  }
}

TEST(Outbox, TooManyInvalidationsBecomeALoss) {
  Outbox outbox;
  for (size_t key = 0; key <= Outbox::kMaxKeys; ++key) outbox.invalidate(std::to_string(key));
  const Outbox::Alarms alarms = outbox.take_alarms();
  EXPECT_EQ(alarms.written.size(), Outbox::kMaxKeys);
  EXPECT_TRUE(alarms.lost);
  EXPECT_FALSE(alarms.flush);
}

}  // namespace
}  // namespace keyheat::test
