// Decodes a capture that is held in memory with some number of workers, and prints the seconds that it took.
// Arguments: the file, the number of workers.
#include <thread>

#include "agent/worker.h"
#include "capture/capture_files.h"
#include "core/log.h"

namespace keyheat {
namespace {

// One worker's connections, laid out as a ring would hold them.
struct Share {
  std::vector<Segment> segments;
  std::vector<char> payloads;
};

struct Dealer final : SegmentSink {
  void on_segment(const Segment& segment) override {
    Share& share = shares[(segment.flow >> 32) % shares.size()];
    share.segments.push_back(segment);
    share.segments.back().route = &routes.try_emplace(segment.flow, *segment.route).first->second;
    share.payloads.insert(share.payloads.end(), segment.payload.begin(), segment.payload.end());
  }

  std::vector<Share> shares;
  std::map<uint64_t, Route> routes;
};

void decode(Share& share, Hub& hub, size_t index) {
  const PortFilter ports;
  SourceHints hints;
  Worker worker(hub, index, ports, hints);
  const char* payload = share.payloads.data();
  for (Segment& segment : share.segments) {
    segment.payload = {payload, segment.payload.size()};
    payload += segment.payload.size();
    worker.on_segment(segment);
  }
  worker.finish();
}

}  // namespace
}  // namespace keyheat

int main(int argc, char** argv) try {
  using namespace keyheat;
  if (argc != 3) throw std::invalid_argument("usage: workers FILE COUNT");
  Dealer dealer;
  dealer.shares.resize(std::stoul(argv[2]));
  Health health;
  read_capture_files({argv[1]}, dealer, health, [](uint64_t /*done*/, uint64_t /*total*/) {});
  Hub hub({.workers = dealer.shares.size(), .has_thread = true});
  const Nanos start = monotonic_now();
  std::vector<std::jthread> threads;
  threads.reserve(dealer.shares.size());
  for (Share& share : dealer.shares)
    threads.emplace_back(decode, std::ref(share), std::ref(hub), threads.size());
  threads.clear();
  hub.call([](Analysis& /*analysis*/) {});  // Waits for the queued batches.
  fmt::print("{}\n", to_seconds(monotonic_now() - start));
  return 0;
} catch (const std::exception& error) {
  keyheat::log("{}", error.what());
  return 1;
}
