// Fuzzes the parser. The input is a connection's segments between 0xff bytes; the first byte of each says who
// sends it and what befalls it.
#include "tests/fuzz/pipeline.h"
#include "tests/support/wire.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace keyheat;
  if (size == 0) return 0;
  test::FuzzedPipeline pipeline((data[0] & 4) != 0);
  test::Wire wire((data[0] & 2) != 0 ? 50000 : 6379);
  if ((data[0] & 1) != 0) wire.open();
  for (const uint8_t* at = data + 1; at < data + size;) {
    const uint8_t control = *at++;
    const uint8_t* end = std::find(at, data + size, 0xff);
    if ((control & 2) != 0) wire.wait((control & 4) != 0 ? 2 * kSecond : 60 * kMillisecond);
    wire.add(control & 1,
             Segment::kAck | (control & Segment::kFromSocket) | (control >= 0xf0 ? Segment::kFin : 0),
             std::string(at, end));
    test::Packet& packet = wire.packets.back();
    if ((control & 8) != 0) {
      packet.segment.missing = static_cast<uint32_t>(packet.bytes.size() / 2);
      packet.bytes.resize(packet.bytes.size() - packet.segment.missing);
    }
    packet.bytes.shrink_to_fit();
    if ((control & 0x30) == 0x10) wire.lost();
    at = end == data + size ? end : end + 1;
  }
  for (Nanos tick = 0; const test::Packet& packet : wire.packets) {
    if (std::exchange(tick, packet.segment.time / kTick) != packet.segment.time / kTick)
      pipeline.decoder.on_tick(tick * kTick);
    packet.deliver_to(pipeline.decoder);
  }
  pipeline.decoder.finish();
  return 0;
}
