// The timeline: its columns, its bounds, and which keys it follows.
#include "detect/timeline.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <numeric>

#include "parser/commands.h"
#include "tables/recorder.h"

namespace keyheat {
namespace {

constexpr Nanos kBegin = 1000 * kSecond;

class Recording {
 public:
  explicit Recording(bool is_live, uint32_t weight = 1)
      : timeline_(is_live),
        recorder_(
            [this](std::unique_ptr<Batch> batch) {
              timeline_.on_batch(*batch, aggregates_.merge(*batch));
              return batch;
            },
            weight) {
    recorder_.start_tick(now_, health);
  }

  void get(std::string_view key, int times = 1, uint32_t bytes = 10) {
    for (; times > 0; --times) {
      recorder_.on_commands(peer_, std::array{SentCommand{0, get_}});
      recorder_.on_access(peer_,
                          {.key = key, .time = now_, .bytes_out = bytes, .command = get_, .op = Op::kRead});
    }
  }

  void wait(Nanos duration) {
    recorder_.start_tick(now_ += duration, health);
    timeline_.on_tick(now_);
  }

  Timeline::Snapshot snapshot() const { return timeline_.snapshot(aggregates_, {}); }

  // Empty if the key is not shown.
  Timeline::Series series(std::string_view name, Measure measure = Measure::kAccesses) const {
    for (const auto& key : snapshot().keys) {
      if (key.summary.name == name) return key.series[measure];
    }
    return {};
  }

  Health health;

 private:
  Nanos now_ = kBegin;
  CommandId get_ = find_command("get").id;
  Peer peer_{.server = {{Address::v4("\x0a\0\0\5"), 6379}}};
  Aggregates aggregates_{[](Server&) {}, [](Server&) {}};
  Timeline timeline_;
  Recorder recorder_;
};

TEST(Timeline, LiveHasAColumnForEachWholeSecond) {
  Recording live(true);
  live.get("a", 3);
  live.wait(2 * kSecond);
  live.get("a", 5);
  live.health[Stat::kKernelBuffer] = 7;
  live.wait(kSecond);
  live.get("a", 9);
  live.wait(kTick);
  EXPECT_EQ(live.series("a"), (Timeline::Series{3, 0, 5}));
  EXPECT_EQ(live.series("a", Measure::kBytes), (Timeline::Series{30, 0, 50}));
  EXPECT_EQ(live.snapshot().commands.at("10.0.0.5:6379"), live.series("a"));
  EXPECT_EQ(live.snapshot().dropped, (Timeline::Series{0, 0, 7}));
  EXPECT_EQ(live.snapshot().from, kBegin);
}

TEST(Timeline, LiveForgetsWhatHasLeftIt) {
  Recording live(true);
  live.get("gone", 1000);
  for (int second = 1; second <= 200; ++second) {
    live.get("stays", second);
    live.wait(kSecond);
  }
  Timeline::Series expected(Timeline::kColumns - 1);
  std::iota(expected.begin(), expected.end(), 201 - expected.size());
  EXPECT_EQ(live.series("stays"), expected);
  EXPECT_EQ(live.snapshot().keys.size(), 1);
  live.wait(1000 * kSecond);
  EXPECT_TRUE(live.snapshot().keys.empty() && live.snapshot().commands.empty());
}

TEST(Timeline, AFileWidensItsColumnsAndKeepsEachPeak) {
  Recording file(false);
  for (int step = 0; step < 1000; ++step) {
    file.get("steady");
    file.wait(700 * kMillisecond);
  }
  file.wait(365 * 86400 * kSecond);
  file.get("late", 4);
  file.wait(kTick);
  EXPECT_EQ(file.series("steady").front(), 2);
  EXPECT_EQ(file.series("late").back(), 4);
  EXPECT_GE(file.series("late").size(), Timeline::kColumns / 2);
  EXPECT_LE(file.series("late").size(), Timeline::kColumns);
}

TEST(Timeline, FindsNewLeadersAmongAnyNumberOfKeys) {
  Recording live(true);
  for (int tick = 0; tick < 100; ++tick) {
    for (int number = 0; number < 6000; ++number) live.get(fmt::format("noise:{}:{}", tick, number));
    for (int number = 0; number < 300; ++number) live.get(fmt::format("warm:{}", number), 5);
    if (tick >= 70) live.get("hot", 50);
    if (tick == 85) live.get("heavy", 1, 1 << 20);
    live.wait(kTick);
  }
  EXPECT_EQ(live.series("hot"), (Timeline::Series{-1, -1, -1, -1, -1, -1, -1, 500, 500, 500}));
  EXPECT_EQ(std::ranges::max(live.series("heavy", Measure::kBytes)), 1 << 20);
  EXPECT_LT(live.snapshot().keys.size(), 128);
}

TEST(Timeline, MakesUpForSampling) {
  Recording live(true, 10);
  live.get("a", 3);
  live.wait(kSecond);
  EXPECT_EQ(live.series("a"), Timeline::Series{30});
  EXPECT_EQ(live.snapshot().commands.begin()->second, Timeline::Series{30});
}

}  // namespace
}  // namespace keyheat
