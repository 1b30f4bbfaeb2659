// The parts of reading a capture: its time, and pcapng's blocks.
#include <fmt/format.h>
#include <gtest/gtest.h>
#include <pcap/dlt.h>

#include <random>

#include "capture/frame.h"
#include "capture/pcapng.h"
#include "capture/steady_time.h"
#include "core/handle.h"

namespace keyheat {
namespace {

constexpr Nanos kStart = 1'700'000'000 * kSecond;

// The time that 4,000 packets a second for three seconds appear to take.
template <typename ClockError>
double apparent_seconds(ClockError error_at) {
  SteadyTime steady;
  const Nanos first = steady.of(kStart + error_at(0));
  Nanos last = first;
  for (int packet = 1; packet <= 12'000; ++packet) {
    const Nanos time = steady.of(kStart + packet * kSecond / 4000 + error_at(packet));
    EXPECT_GE(time, last - 5 * kMillisecond);
    last = std::max(last, time);
  }
  return to_seconds(last - first);
}

TEST(SteadyTime, NeitherFoldsNorStretchesWhateverTheClockDoes) {
  for (const Nanos step : {20 * kMillisecond, 300 * kMillisecond, 600 * kMillisecond, 3600 * kSecond}) {
    SCOPED_TRACE(step);
    EXPECT_NEAR(apparent_seconds([&](int packet) { return packet < 5000 ? 0 : -step; }), 3, 0.01);
    EXPECT_NEAR(apparent_seconds([&](int packet) { return -step * (packet / 1000); }), 3, 0.01);
    EXPECT_NEAR(apparent_seconds([&](int packet) { return -step * (packet % 2); }), 3, 0.01);
    EXPECT_NEAR(
        apparent_seconds([&](int packet) { return -step * (packet % 2) - (packet < 5000 ? 0 : kSecond); }), 3,
        0.01);
  }
  std::mt19937 random(1);
  EXPECT_NEAR(
      apparent_seconds([&](int /*packet*/) { return -static_cast<Nanos>(random() % 50) * kMillisecond; }), 3,
      0.3);
}

struct PcapngWriter {
  template <typename T>
  std::string number(T value) const {
    std::string bytes(reinterpret_cast<const char*>(&value), sizeof value);
    if (is_swapped) std::ranges::reverse(bytes);
    return bytes;
  }
  void block(uint32_t type, std::string body) {
    body.resize((body.size() + 3) / 4 * 4);
    const std::string length = number(static_cast<uint32_t>(body.size() + 12));
    file += number(type) + length + body + length;
  }
  void section(bool swapped) {
    is_swapped = swapped;
    block(0x0a0d0d0a, number(0x1a2b3c4dU) + std::string(12, '\0'));
  }
  void interface(uint16_t link_type, uint32_t snap_length, char resolution) {
    block(1, number(link_type) + number<uint16_t>(0) + number(snap_length) + number<uint16_t>(9) +
                 number<uint16_t>(1) + resolution);
  }
  void packet(uint32_t interface_index, uint32_t time, const std::string& bytes) {
    block(6, number(interface_index) + number(0U) + number(time) +
                 number(static_cast<uint32_t>(bytes.size())) + number(99U) + bytes);
  }

  std::string file;
  bool is_swapped = false;
};

using Packets = std::vector<std::tuple<std::string, Nanos, int>>;

std::pair<Packets, bool> read_all(std::string file) {
  const Handle<FILE, fclose> stream(fmemopen(file.data(), file.size(), "r"));
  PcapngReader reader(stream.get());
  Packets packets;
  for (CapturedPacket packet; reader.next(packet);)
    packets.emplace_back(packet.bytes, packet.time, packet.link_type);
  return {packets, reader.error().empty()};
}

TEST(Pcapng, InterfacesAndSectionsMayDifferInEverything) {
  PcapngWriter writer;
  writer.section(false);
  writer.interface(1, 100, 6);
  writer.interface(101, 262144, 9);
  writer.packet(0, 5, "a");
  writer.block(5, "statistics");
  writer.packet(1, 7, "bb");
  writer.section(true);
  writer.interface(113, 2, '\x81');
  writer.packet(0, 3, "ccc");
  writer.block(3, writer.number(4U) + "dd");
  const Packets all{{"a", 5 * kMicrosecond, DLT_EN10MB},
                    {"bb", 7, DLT_RAW},
                    {"ccc", 1500 * kMillisecond, DLT_LINUX_SLL},
                    {"dd", 1500 * kMillisecond, DLT_LINUX_SLL}};
  EXPECT_EQ(read_all(writer.file), std::pair(all, true));
  EXPECT_EQ(read_all(writer.file.substr(0, writer.file.size() - 5)),
            std::pair(Packets(all.begin(), all.end() - 1), false));
  writer.packet(1, 0, "of no interface");
  EXPECT_EQ(read_all(writer.file), std::pair(all, false));
}

TEST(Frames, ACookedHeaderTellsWhichWayAPacketWent) {
  using namespace std::string_literals;
  const std::string ip = "\x45\0\0\x29\0\0\0\0\x40\x06\0\0\x0a\0\1\7\x0a\0\0\5"s;
  const std::string tcp = "\x9c\x40\x18\xeb\0\0\0\1\0\0\0\2\x50\x18\0\0\0\0\0\0*"s;
  Health health;
  FrameDecoder frames(DLT_LINUX_SLL);
  for (const char way : {'\0', '\4'}) {
    const std::string frame =
        fmt::format("{}{}{}{}{}{}", '\0', way, std::string(12, '\0'), "\x08\0"s, ip, tcp);
    const Segment* segment = frames.decode(frame, frame.size(), 1, health);
    ASSERT_NE(segment, nullptr);
    EXPECT_EQ(segment->payload, "*");
    EXPECT_EQ(segment->route->hop, way == 4 ? Route::Hop::kLeaving : Route::Hop::kArriving);
    EXPECT_EQ(frames.decode(frame.substr(0, 30), frame.size(), 1, health), nullptr);
  }
  EXPECT_EQ(health[Stat::kMalformed], 2);
}

}  // namespace
}  // namespace keyheat
