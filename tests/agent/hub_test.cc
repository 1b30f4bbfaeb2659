// Workers, the analysis thread and readers at once.
#include <gtest/gtest.h>

#include <latch>

#include "agent/snapshots.h"
#include "agent/worker.h"
#include "tests/support/wire.h"

namespace keyheat::test {
namespace {

struct NoSource final : Source {
  Feed& feed(size_t /*index*/) override { throw Failure("it has no feed"); }
  std::string_view name() const override { return "none"; }
  std::string scope() const override { return "nothing"; }
};

class HubTest : public testing::Test {
 protected:
  // One GET in each tick.
  void work(size_t index, int ticks) {
    Worker worker(hub_, index, ports_, hints_);
    Wire wire(6379, static_cast<uint16_t>(40000 + index));
    wire.open();
    for (int tick = 0; tick < ticks; ++tick) wire.exchange({"GET", "k"}, blob(1)).wait(kTick);
    for (const Packet& packet : wire.packets) packet.deliver_to(worker);
    worker.catch_up(wire.now);
  }
  static uint64_t commands(const Report& report) {
    return report.servers.empty() ? 0 : report.servers[0].commands;
  }

  PortFilter ports_;
  SourceHints hints_;
  NoSource source_;
  Hub hub_{{.analysis = {.is_live = true}, .workers = 3, .has_thread = true}};
  Snapshots snapshots_{hub_, source_};
};

TEST_F(HubTest, LosesNothingWhileReadersAsk) {
  {
    const std::jthread reader([&](const std::stop_token& stop) {
      for (uint64_t before = 0; !stop.stop_requested();) {
        const uint64_t now = commands(*snapshots_.get({5}));
        EXPECT_GE(now, std::exchange(before, now));
      }
    });
    std::vector<std::jthread> workers;
    for (size_t index = 0; index < 3; ++index) workers.emplace_back([this, index] { work(index, 200); });
  }
  EXPECT_EQ(commands(*snapshots_.get({5})), 600);
}

TEST_F(HubTest, AReaderThatHoldsTheAnalysisHoldsUpNoWorker) {
  std::latch is_held(1);
  std::latch has_worked(1);
  {
    const std::jthread reader([&] {
      hub_.call([&](const Analysis& /*analysis*/) {
        is_held.count_down();
        has_worked.wait();
      });
    });
    is_held.wait();
    work(0, 10);
    has_worked.count_down();
  }
  EXPECT_EQ(commands(*snapshots_.get({5})), 10);
}

TEST_F(HubTest, ATickIsEvaluatedOnceEveryWorkerHasPassedIt) {
  work(0, 20);
  work(1, 20);
  EXPECT_EQ(snapshots_.get({5})->to, 0);
  work(2, 10);
  const std::shared_ptr<const Report> report = snapshots_.get({5});
  EXPECT_EQ(report->to, kStart + 10 * kTick);
  EXPECT_EQ(snapshots_.get({5}), report) << "readers of one tick share a report";
}

}  // namespace
}  // namespace keyheat::test
