// Link layers, IP, tunnels and TCP headers. Checksums are ignored: offloading leaves them wrong.
#include "capture/frame.h"

#include <netinet/in.h>
#include <pcap/dlt.h>

#include <algorithm>

#include <utility>

namespace keyheat {
namespace {

// EtherTypes, which tunnels use too.
enum Type : uint16_t {
  kIpv4 = 0x0800,
  kIpv6 = 0x86dd,
  kEthernet = 0x6558,
  kVlan = 0x8100,
  kQinQ = 0x88a8,
  kOldQinQ = 0x9100,
  kErspan2 = 0x88be,
  kErspan3 = 0x22eb,
};

constexpr int kMaxLayers = 16;
constexpr Stat kFound = Stat::kPackets;
constexpr Stat kGoOn = Stat::kCount;

// Walks inwards. Each step returns kFound, kGoOn with `type_` set, or the reason to give up.
class Walk {
 public:
  Walk(std::string_view captured, size_t wire_bytes, Segment& segment, Route& route)
      : at_(captured.data()),
        captured_(captured.size()),
        wire_(std::max(wire_bytes, captured.size())),
        segment_(segment),
        route_(route) {}

  Stat run(int link_type) {
    Stat step = link(link_type);
    for (int layer = 0; step == kGoOn && layer < kMaxLayers; ++layer) step = next_layer();
    return step == kGoOn ? Stat::kMalformed : step;
  }

 private:
  size_t u8(size_t offset) const { return static_cast<uint8_t>(at_[offset]); }
  uint16_t u16(size_t offset) const { return ntohs(load<uint16_t>(at_ + offset)); }
  uint32_t u32(size_t offset) const { return ntohl(load<uint32_t>(at_ + offset)); }

  bool skip(size_t bytes) {
    if (bytes > captured_) [[unlikely]] {
      return false;
    }
    at_ += bytes;
    captured_ -= bytes;
    wire_ -= bytes;
    return true;
  }

  Stat enter(size_t header_bytes, uint16_t type) {
    type_ = type;
    return skip(header_bytes) ? kGoOn : Stat::kMalformed;
  }

  Stat enter_typed(size_t header_bytes, size_t type_offset) {
    return captured_ < header_bytes ? Stat::kMalformed : enter(header_bytes, u16(type_offset));
  }

  Stat enter_ip(size_t header_bytes) {
    if (captured_ <= header_bytes) return Stat::kMalformed;
    const size_t version = u8(header_bytes) >> 4;
    return version == 4 || version == 6 ? enter(header_bytes, version == 4 ? kIpv4 : kIpv6) : Stat::kNotIp;
  }

  // Cuts padding off. Offloaded frames past 64 KB declare a length of zero.
  void limit(size_t declared) {
    if (declared == 0) return;
    wire_ = declared;
    captured_ = std::min(captured_, declared);
  }

  // A cooked header also says whether the host sent the packet.
  Stat enter_cooked(size_t header_bytes, size_t type_offset, size_t direction_offset) {
    constexpr size_t kOutgoing = 4;
    if (captured_ >= header_bytes)
      route_.hop = u8(direction_offset) == kOutgoing ? Route::Hop::kLeaving : Route::Hop::kArriving;
    return enter_typed(header_bytes, type_offset);
  }

  Stat link(int link_type) {
    route_.hop = Route::Hop::kUnknown;
    switch (link_type) {
      case DLT_EN10MB:
        return enter_typed(14, 12);
      case DLT_LINUX_SLL:
        return enter_cooked(16, 14, 1);
      case DLT_LINUX_SLL2:
        return enter_cooked(20, 0, 10);
      case DLT_NULL:
      case DLT_LOOP:
        return enter_ip(4);
      case DLT_RAW:
      case DLT_IPV4:
      case DLT_IPV6:
        return enter_ip(0);
      default:
        return Stat::kNotIp;
    }
  }

  Stat next_layer() {
    if (type_ == kIpv4) [[likely]] {
      return ipv4();
    }
    switch (type_) {
      case kIpv6:
        return ipv6();
      case kEthernet:
        return enter_typed(14, 12);
      case kVlan:
      case kQinQ:
      case kOldQinQ:
        return enter_typed(4, 2);
      case kErspan2:
        return enter(8, kEthernet);
      case kErspan3:
        return captured_ < 12 ? Stat::kMalformed : enter((u8(11) & 1) != 0 ? 20 : 12, kEthernet);
      default:
        return Stat::kNotIp;
    }
  }

  Stat ipv4() {
    if (captured_ < 20 || u8(0) - 0x45 > 10) [[unlikely]] {
      return Stat::kMalformed;
    }  // Version 4, and five words or more.
    if ((u16(6) & 0x3fff) != 0) [[unlikely]] {
      return Stat::kFragment;
    }
    const size_t header_bytes = (u8(0) & 15) * 4;
    const size_t protocol = u8(9);
    route_.tunnelled = std::exchange(addresses_, at_ + 12) != nullptr;
    is_v4_ = true;
    limit(u16(2));
    return skip(header_bytes) ? transport(protocol) : Stat::kMalformed;
  }

  Stat ipv6() {
    if (captured_ < 40 || u8(0) >> 4 != 6) return Stat::kMalformed;
    size_t next = u8(6);
    const size_t declared = u16(4);
    route_.tunnelled = std::exchange(addresses_, at_ + 8) != nullptr;
    is_v4_ = false;
    skip(40);
    limit(declared);
    while (next == IPPROTO_HOPOPTS || next == IPPROTO_ROUTING || next == IPPROTO_DSTOPTS ||
           next == IPPROTO_AH || next == IPPROTO_FRAGMENT) {
      if (captured_ < 8) return Stat::kMalformed;
      if (next == IPPROTO_FRAGMENT && (u16(2) & 0xfff9) != 0) return Stat::kFragment;
      const size_t bytes = next == IPPROTO_AH ? (u8(1) + 2) * 4 : (u8(1) + 1) * 8;
      next = u8(0);
      if (!skip(bytes)) return Stat::kMalformed;
    }
    return transport(next);
  }

  Stat transport(size_t protocol) {
    if (protocol == IPPROTO_TCP) [[likely]] {
      return tcp();
    }
    if (protocol == IPPROTO_IPIP || protocol == IPPROTO_IPV6) return enter_ip(0);
    if (protocol == IPPROTO_GRE) return gre();
    return protocol == IPPROTO_UDP ? udp_tunnel() : Stat::kNotTcp;
  }

  Stat gre() {
    if (captured_ < 4) return Stat::kMalformed;
    const size_t fields = u8(0) & 0xb0;  // Checksum, key and sequence number.
    const bool erspan1 = u16(2) == kErspan2 && (fields & 0x10) == 0;
    return enter(4 + 4 * static_cast<size_t>(std::popcount(fields)), erspan1 ? uint16_t{kEthernet} : u16(2));
  }

  Stat udp_tunnel() {
    if (captured_ < 16) return Stat::kNotTcp;
    switch (u16(2)) {
      case 4789:  // VXLAN.
      case 8472:  // Linux's default for it.
        return enter(16, kEthernet);
      case 6081:  // Geneve.
        return enter(16 + (u8(8) & 63) * 4, u16(10));
      default:
        return Stat::kNotTcp;
    }
  }

  Stat tcp() {
    if (captured_ < 14) [[unlikely]] {
      return Stat::kMalformed;
    }
    const size_t header_bytes = (u8(12) >> 4) * 4;
    if (header_bytes < 20 || header_bytes > wire_) [[unlikely]] {
      return Stat::kMalformed;
    }
    identify();
    segment_.flags =
        static_cast<uint8_t>(u8(13) & (Segment::kFin | Segment::kSyn | Segment::kReset | Segment::kAck));
    segment_.seq = u32(4);
    segment_.ack = u32(8);
    const size_t start = std::min(header_bytes, captured_);
    segment_.payload = {at_ + start, captured_ - start};
    segment_.missing =
        static_cast<uint32_t>(std::min<size_t>(wire_ - header_bytes - segment_.payload.size(), 1 << 24));
    return kFound;
  }

  // Orders the two ends, so that both directions give one flow.
  void identify() {
    const auto word = [&](size_t end) {
      return is_v4_ ? uint64_t{load<uint32_t>(addresses_ + 4 * end)} << 16 | u16(2 * end)
                    : Address::v6(addresses_ + 16 * end).hash() ^ u16(2 * end);
    };
    const uint64_t sender = word(0);
    const uint64_t receiver = word(1);
    const uint8_t from = segment_.from = sender < receiver ? 0 : 1;
    segment_.flow = hash_words(std::min(sender, receiver), std::max(sender, receiver));
    for (size_t end = 0; end < 2; ++end) {
      Endpoint& endpoint = route_.ends[end ^ from];
      endpoint.port = u16(2 * end);
      if (is_v4_) {
        endpoint.address.set_v4(addresses_ + 4 * end);
      } else {
        endpoint.address = Address::v6(addresses_ + 16 * end);
      }
    }
  }

  const char* at_;
  size_t captured_;
  size_t wire_;
  const char* addresses_ = nullptr;  // Source and destination in the innermost IP header.
  bool is_v4_ = true;
  uint16_t type_ = 0;
  Segment& segment_;
  Route& route_;
};

}  // namespace

bool FrameDecoder::supports(int link_type) {
  constexpr std::array kKnown{DLT_EN10MB, DLT_LINUX_SLL, DLT_LINUX_SLL2, DLT_NULL,
                              DLT_LOOP,   DLT_RAW,       DLT_IPV4,       DLT_IPV6};
  return std::ranges::find(kKnown, link_type) != kKnown.end();
}

[[gnu::flatten]] const Segment* FrameDecoder::decode(std::string_view captured, size_t wire_bytes, Nanos time,
                                                     Health& health) {
  ++health[Stat::kPackets];
  const Stat outcome = Walk(captured, wire_bytes, segment_, route_).run(link_type_);
  if (outcome != kFound) {
    ++health[outcome];
    return nullptr;
  }
  segment_.time = time;
  segment_.route = &route_;
  return &segment_;
}

}  // namespace keyheat
