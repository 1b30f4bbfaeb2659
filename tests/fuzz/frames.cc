// Fuzzes link layers, tunnels and TCP ordering. The input is a link type, then frames that each follow their
// length.
#include <pcap/dlt.h>

#include "capture/frame.h"
#include "tests/fuzz/pipeline.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace keyheat;
  constexpr std::array kLinkTypes{DLT_RAW, DLT_EN10MB, DLT_LINUX_SLL, DLT_LINUX_SLL2, DLT_NULL};
  if (size == 0) return 0;
  test::FuzzedPipeline pipeline(false);
  FrameDecoder frames(kLinkTypes[data[0] % kLinkTypes.size()]);
  Nanos now = kSecond;
  for (size_t at = 1; at + 2 < size; now += 20 * kMillisecond) {
    const size_t cut = data[at + 1];
    // A copy of the exact size, so that reading past it is caught.
    const std::vector<char> frame(data + at + 2, data + std::min(size, at + 2 + data[at]));
    at += 2 + frame.size();
    if (const Segment* segment =
            frames.decode({frame.data(), frame.size()}, frame.size() + cut, now, pipeline.health)) {
      pipeline.decoder.on_segment(*segment);
    }
    pipeline.decoder.on_tick(now);
  }
  pipeline.decoder.finish();
  return 0;
}
