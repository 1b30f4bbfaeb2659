// The cache, with the fleet's events and the clock under the test's control.
#include "clients/cpp/hot_cache.h"

#include <gtest/gtest.h>

#include <latch>
#include <thread>

namespace keyheat::test {
namespace {

std::atomic<Nanos> now;

class Cache : public testing::Test {
 protected:
  explicit Cache(const FleetClient::Options& options = {})
      : cache(options, buffer, [] { return now.load(); }) {
    now = 100 * kSecond;
    cache.on_hot({"hot"}, 0);
    wait(kMillisecond, true);
  }

  void wait(Nanos duration, bool trusts) {
    for (const Nanos end = now + duration; now < end; now += std::min(kTick, end - now))
      cache.on_trust(trusts ? now + kSecond : 0);
  }
  std::string load(const std::string& key, const std::string& value) {
    return *cache.get_or_load(key, [&] { return value; });
  }
  std::string load_twice(const std::string& key, const std::string& first, const std::string& second) {
    const std::string got = load(key, first);
    return got + load(key, second);
  }
  void fill(size_t keys) {
    for (size_t number = 0; number < keys; ++number) {
      cache.on_hot({std::to_string(number)}, 0);
      load(std::to_string(number), "value");
    }
  }
  size_t alive(size_t keys) {
    size_t hits = 0;
    for (size_t number = 0; number < keys; ++number) hits += cache.get(std::to_string(number)).hit ? 1 : 0;
    return hits;
  }

  ReportBuffer buffer;
  HotCache cache;
};

TEST_F(Cache, HoldsOnlyHotKeysUntilTheyAreWrittenFlushedOrCold) {
  EXPECT_EQ(load_twice("cold", "a", "b"), "ab");
  EXPECT_EQ(load_twice("hot", "a", "b"), "aa");
  cache.on_invalidate("hot");
  EXPECT_EQ(load_twice("hot", "c", "d"), "cc");
  cache.on_flush();
  EXPECT_EQ(load_twice("hot", "e", "f"), "ee");
  cache.on_cold("hot");
  EXPECT_EQ(load_twice("hot", "g", "h"), "gh");
  EXPECT_EQ(cache.status().bytes, 0U);
}

TEST_F(Cache, RefusesAValueThatWasLoadedBeforeAnyChange) {
  const std::vector<std::function<void()>> changes{[&] { cache.on_invalidate("hot"); },
                                                   [&] { cache.on_flush(); },
                                                   [&] {
                                                     cache.on_cold("hot");
                                                     cache.on_hot({"hot"}, 0);
                                                   }};
  for (const auto& change : changes) {
    const FleetClient::Ticket ticket = cache.get("hot").ticket;
    change();
    EXPECT_FALSE(cache.set_if_hot("hot", std::nullopt, ticket));
    cache.get_or_load("hot", [&] { return change(), "stale"; });
    EXPECT_FALSE(cache.get("hot").hit);
  }
  const FleetClient::Ticket early = cache.get("later").ticket;
  cache.on_hot({"later"}, 0);
  EXPECT_FALSE(cache.set_if_hot("later", std::nullopt, early));
  EXPECT_FALSE(cache.set_if_hot("later", std::nullopt, cache.get("hot").ticket));
  EXPECT_TRUE(cache.set_if_hot("later", std::nullopt, cache.get("later").ticket));
}

TEST_F(Cache, ValuesEndApartWithinTheirLifetime) {
  fill(1000);
  wait(2990 * kMillisecond, true);
  EXPECT_EQ(alive(1000), 1000U);
  wait(kSecond, true);
  EXPECT_NEAR(alive(1000), 500, 150);
  wait(1010 * kMillisecond, true);
  EXPECT_EQ(alive(1000), 0U);
  cache.report_hits();
  EXPECT_EQ(cache.status().entries, 0U);
}

TEST_F(Cache, DoubtEndsValuesSoonButNotAtOnceEvenIfItIsBrief) {
  fill(1000);
  wait(2 * kSecond, true);
  wait(kTick, false);
  EXPECT_EQ(alive(1000), 1000U);
  wait(7 * kTick, true);
  EXPECT_NEAR(alive(1000), 500, 150);
  wait(2 * kTick, true);
  EXPECT_EQ(alive(1000), 0U);
}

TEST_F(Cache, TrustLapsesByItself) {
  fill(100);
  now += 2 * kSecond;
  EXPECT_TRUE(cache.status().in_doubt);
  EXPECT_EQ(alive(100), 0U);
}

TEST_F(Cache, ALoadThatBeganInDoubtIsShortLived) {
  wait(kTick, false);
  const FleetClient::Ticket ticket = cache.get("hot").ticket;
  wait(kTick, true);
  EXPECT_TRUE(cache.set_if_hot("hot", std::nullopt, ticket));
  wait(9 * kTick, true);
  EXPECT_FALSE(cache.get("hot").hit);
}

TEST_F(Cache, HitsAreReportedAsTheLoadTheyWouldHaveBeen) {
  cache.on_hot({"absent"}, 0);
  for (int read = 0; read < 4; ++read) {
    load("hot", "12345");
    EXPECT_EQ(cache.get_or_load("absent", [] { return std::nullopt; }), nullptr);
  }
  cache.on_invalidate("hot");
  cache.report_hits();
  cache.report_hits();
  auto [accesses, bytes, misses] = buffer.take_counts();
  EXPECT_EQ(accesses["hot"].amount, 3);
  EXPECT_EQ(bytes["hot"].amount, 15);
  EXPECT_EQ(misses["absent"].amount, 3);
  EXPECT_EQ(misses.size(), 1U);
}

TEST_F(Cache, OneCallerLoadsAndAFailedLoadPassesToTheNext) {
  constexpr int kThreads = 24;
  std::atomic<int> loads = 0;
  std::atomic<int> failures = 0;
  {
    std::vector<std::jthread> threads;
    for (int number = 0; number < kThreads; ++number) {
      threads.emplace_back([&] {
        const auto load = [&] {
          // Waiters count as hits, so this holds the first load until all are behind it.
          while (cache.status().hits < kThreads - 1) std::this_thread::yield();
          return ++loads == 1 ? throw std::runtime_error("down") : "value";
        };
        try {
          EXPECT_EQ(*cache.get_or_load("hot", load), "value");
        } catch (const std::runtime_error&) {
          ++failures;
        }
      });
    }
  }
  EXPECT_EQ(loads, 2);
  EXPECT_EQ(failures, 1);
}

TEST_F(Cache, NobodyWaitsForALoadThatIsOutdatedOrHangs) {
  for (const bool hangs : {false, true}) {
    cache.on_invalidate("hot");
    std::latch began(1);
    std::latch released(1);
    std::jthread slow(
        [&] { cache.get_or_load("hot", [&] { return began.count_down(), released.wait(), "old"; }); });
    began.wait();
    hangs ? wait(kSecond, true) : cache.on_invalidate("hot");
    EXPECT_EQ(load("hot", "new"), "new");
    released.count_down();
    slow.join();
    EXPECT_EQ(load("hot", "newer"), "new");
  }
}

TEST_F(Cache, ASlowLoadIsKeptThoughAnotherHasBegun) {
  std::latch began(1);
  std::latch overtaken(1);
  std::jthread slow(
      [&] { cache.get_or_load("hot", [&] { return began.count_down(), overtaken.wait(), "slow"; }); });
  began.wait();
  wait(kSecond, true);
  cache.get_or_load("hot", [&] {
    overtaken.count_down();
    slow.join();
    EXPECT_EQ(load("hot", "third"), "slow");
    return "second";
  });
  EXPECT_EQ(load("hot", "third"), "second");
}

TEST_F(Cache, ARemovalIsAnnouncedIfItsKeyProvesToHaveBeenHot) {
  const Nanos before = monotonic_now();
  EXPECT_FALSE(cache.remove("late") || cache.remove("early"));
  cache.on_hot({"late"}, before);
  cache.on_hot({"early"}, monotonic_now() + kSecond);
  const ReportBuffer::Invalidations invalidations = buffer.take_invalidations();
  EXPECT_TRUE(invalidations.written.contains("late"));
  EXPECT_EQ(invalidations.written.size(), 1U);
}

TEST_F(Cache, NoThreadReadsAValueFromBeforeAFinishedInvalidation) {
  std::atomic<int> stored = 0;
  std::atomic<int> invalidated = 0;
  std::atomic<int> stale = 0;
  std::atomic<int> reads = 0;
  std::vector<std::jthread> readers;
  for (int number = 0; number < 20; ++number) {
    readers.emplace_back([&](const std::stop_token& stop) {
      for (; !stop.stop_requested(); ++reads) {
        const int least = invalidated;
        const auto value = cache.get_or_load("hot", [&] {
          std::string text = std::to_string(stored);
          std::this_thread::yield();
          return text;
        });
        stale += std::stoi(*value) < least ? 1 : 0;
        std::this_thread::yield();
      }
    });
  }
  for (int write = 1; write <= 300 || reads < 1000; ++write) {
    stored = write;
    write % 3 == 0 ? cache.on_flush() : cache.on_invalidate("hot");
    invalidated = write;
    wait(kMillisecond, write % 7 != 0);
    cache.report_hits();
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
  readers.clear();
  EXPECT_EQ(stale, 0);
  EXPECT_GT(cache.status().hits, 0U);
}

class SmallCache : public Cache {
 protected:
  SmallCache() : Cache({.most_entries = 10, .max_bytes = 100}) {}
};

TEST_F(SmallCache, KeepsTheLatestWithinBothBounds) {
  fill(30);
  EXPECT_EQ(alive(30), 10U);
  EXPECT_EQ(alive(20), 0U);
  load("hot", std::string(101, 'x'));
  EXPECT_FALSE(cache.get("hot").hit);
  load("hot", std::string(90, 'x'));
  EXPECT_EQ(alive(30), 2U);
  EXPECT_EQ(cache.status().bytes, 100U);
}

}  // namespace
}  // namespace keyheat::test
