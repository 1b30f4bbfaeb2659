// Whole messages take the fast path where there is one, and single bytes never do. Both must give the same.
#include <gtest/gtest.h>

#include <random>

#include "agent/worker.h"
#include "exporter/json.h"
#include "tests/support/decoded.h"

namespace keyheat::test {
namespace {

// Through a worker's own table to a report, which has latencies, databases, clients and sizes.
Json report_of(const Wire& wire) {
  Hub hub({.rules = parse_rules("big: {string_bytes: 1, total_bytes: 1, elements: 1}", "rules")});
  const PortFilter ports;
  SourceHints hints;
  Worker worker(hub, 0, ports, hints);
  for (const Packet& packet : wire.packets) packet.deliver_to(worker);
  const Nanos end = worker.finish();
  return hub.call([&](Analysis& analysis) {
    analysis.on_tick({hub.evaluated_until(), end}, true);
    return report_json(analysis.report({1000}), {});
  });
}

// All the bytes have one time, however they are cut.
void send(Wire& wire, uint8_t from, std::string_view bytes, size_t segment_bytes) {
  const Nanos time = wire.now;
  for (size_t at = 0; at < bytes.size(); at += segment_bytes) {
    wire.add(from, Segment::kAck, bytes.substr(at, segment_bytes));
    wire.now = time;
  }
}

TEST(FastPath, EveryCommandIsReadAlikeWholeAndByteByByte) {
  const std::vector<std::string> words{"0",
                                       "-1",
                                       "12",
                                       "ex",
                                       "NX",
                                       "get",
                                       "withscores",
                                       "maxlen",
                                       "ch",
                                       "",
                                       std::string(21, 'v'),
                                       std::string(300, 'w')};
  const std::vector<std::string> replies{"+OK\r\n", "$-1\r\n", "_\r\n",   ":0\r\n",   ":17\r\n",
                                         ":-2\r\n", blob(0),   blob(123), "-ERR\r\n", "*1\r\n:1\r\n"};
  std::mt19937 random(1);
  const auto any = [&](const std::vector<std::string>& choices) {
    return choices[random() % choices.size()];
  };
  for (const Command& command : all_commands()) {
    SCOPED_TRACE(command.name);
    std::array<Wire, 2> all;  // Whole, and split.
    for (uint16_t round = 0; round < 20; ++round) {
      std::vector<std::string> request{std::string(command.name), std::string(size_t{round} * 14, 'k')};
      for (size_t more = random() % 6; more > 0; --more) request.push_back(any(words));
      const std::string requests = array({"GET", "first"}) + array(request) + array({"GET", "last"});
      const std::string answers = blob(1) + any(replies) + blob(2);
      const auto latency = static_cast<Nanos>(random() % 2000) * kMicrosecond;
      for (size_t way = 0; way < all.size(); ++way) {
        Wire wire(6379, 40000 + round);
        wire.wait(round * 3 * kMillisecond).open().exchange({"SELECT", std::to_string(round)}, "+OK\r\n");
        send(wire, 0, requests, way == 0 ? requests.size() : 1);
        send(wire.wait(latency), 1, answers, way == 0 ? answers.size() : 1);
        std::ranges::move(wire.packets, std::back_inserter(all[way].packets));
      }
    }
    const Decoded whole(all[0]);
    const Decoded split(all[1]);
    ASSERT_EQ(split.observations, whole.observations);
    ASSERT_EQ(split.hits, whole.hits);
    if (!command.has_one_key) continue;
    const Json report = report_of(all[0]);
    const Json other = report_of(all[1]);
    ASSERT_GT(report["servers"][0]["mean_latency_seconds"]["get"], 0);
    for (const char* part : {"servers", "findings", "ended_findings"}) ASSERT_EQ(other[part], report[part]);
  }
}

}  // namespace
}  // namespace keyheat::test
