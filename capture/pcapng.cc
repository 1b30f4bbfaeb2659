// A file is blocks, each with a type, a length, a body and the length again. Those of no use here are
// skipped.
#include "capture/pcapng.h"

#include <pcap/dlt.h>

#include <algorithm>
#include <array>
#include <bit>

#include "core/hash.h"

namespace keyheat {
namespace {

enum BlockType : uint32_t {
  kInterface = 1,
  kOldPacket = 2,
  kSimplePacket = 3,
  kPacket = 6,
  kSection = 0x0a0d0d0a
};

constexpr uint32_t kByteOrderMagic = 0x1a2b3c4d;
constexpr size_t kMaxBlockBytes = 128 << 20;
constexpr size_t kMaxInterfaces = 1 << 16;
constexpr int kLinkTypeRaw = 101;  // The one link type in use whose DLT_ value is another number.

}  // namespace

// 0 past the end of the block.
template <typename T>
T PcapngReader::number_at(size_t offset) const {
  if (offset + sizeof(T) > body_bytes_) return 0;
  auto bytes = load<std::array<char, sizeof(T)>>(&body_[offset]);
  if (is_swapped_) std::ranges::reverse(bytes);
  return std::bit_cast<T>(bytes);
}

bool PcapngReader::fail(std::string_view error) {
  error_ = error;
  return false;
}

bool PcapngReader::next(CapturedPacket& packet) {
  while (read_block()) {
    if (type_ == kPacket || type_ == kOldPacket || type_ == kSimplePacket) return read_packet(packet);
    if (type_ == kSection) interfaces_.clear();
    if (type_ == kInterface && interfaces_.size() < kMaxInterfaces) add_interface();
  }
  return false;
}

bool PcapngReader::read_block() {
  std::array<uint32_t, 3> head{};  // The type, the length, and the first word of the body.
  const size_t got = fread(head.data(), 1, sizeof head, stream_);
  if (got < sizeof head) return got > 0 && fail("it ends inside a block");
  if (head[0] == kSection && (head[2] == kByteOrderMagic || head[2] == __builtin_bswap32(kByteOrderMagic))) {
    has_section_ = true;
    is_swapped_ = head[2] != kByteOrderMagic;
  }
  if (!has_section_) return fail("unknown file format");
  type_ = is_swapped_ ? __builtin_bswap32(head[0]) : head[0];
  const uint32_t length = is_swapped_ ? __builtin_bswap32(head[1]) : head[1];
  if (length < sizeof head || length % 4 != 0 || length > kMaxBlockBytes)
    return fail("a block has an impossible length");
  if (body_.size() < length) body_.resize(length);
  std::memcpy(body_.data(), &head[2], 4);
  body_bytes_ = length - sizeof head;
  return fread(&body_[4], 1, body_bytes_, stream_) == body_bytes_ || fail("it ends inside a block");
}

void PcapngReader::add_interface() {
  enum Option : uint8_t { kResolution = 9, kOffset = 14 };
  const int link_type = number_at<uint16_t>(0);
  Interface& added = interfaces_.emplace_back(
      Interface{link_type == kLinkTypeRaw ? DLT_RAW : link_type, number_at<uint32_t>(4)});
  for (size_t at = 8; at < body_bytes_; at += 4 + (number_at<uint16_t>(at + 2) + 3U) / 4 * 4) {
    if (number_at<uint16_t>(at) == kOffset) added.offset_seconds = number_at<int64_t>(at + 4);
    if (number_at<uint16_t>(at) != kResolution) continue;
    // A negative power of 10, or of 2 if the top bit is set.
    const auto resolution = number_at<uint8_t>(at + 4);
    const bool is_binary = resolution >= 128;
    added.units_per_second = 1;
    for (int power = std::min(resolution % 128, is_binary ? 64 : 20); power > 0; --power)
      added.units_per_second *= is_binary ? 2 : 10;
  }
}

bool PcapngReader::read_packet(CapturedPacket& packet) {
  // A simple packet has only its length, so it keeps the time of the one before.
  const bool is_simple = type_ == kSimplePacket;
  const size_t data_at = is_simple ? 4 : 20;
  const size_t index =
      type_ == kPacket ? number_at<uint32_t>(0) : number_at<uint16_t>(is_simple ? body_bytes_ : 0);
  if (index >= interfaces_.size()) return fail("a packet names an interface that is not described");
  const Interface& interface = interfaces_[index];
  packet.link_type = interface.link_type;
  packet.wire_bytes = number_at<uint32_t>(data_at - 4);
  const size_t snapped = interface.snap_length == 0
                             ? packet.wire_bytes
                             : std::min<size_t>(packet.wire_bytes, interface.snap_length);
  const size_t captured = is_simple ? snapped : number_at<uint32_t>(12);
  if (data_at + captured > body_bytes_) return fail("a packet is longer than its block");
  packet.bytes = {&body_[data_at], captured};
  if (is_simple) return true;
  const uint64_t units = uint64_t{number_at<uint32_t>(4)} << 32 | number_at<uint32_t>(8);
  const __int128_t time = static_cast<__int128_t>(__uint128_t{units} * kSecond / interface.units_per_second) +
                          __int128_t{interface.offset_seconds} * kSecond;
  packet.time = static_cast<Nanos>(std::clamp<__int128_t>(time, 0, __int128_t{UINT32_MAX} * kSecond));
  return true;
}

}  // namespace keyheat
