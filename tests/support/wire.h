// Builds the segments of made-up connections.
#pragma once

#include <fmt/format.h>

#include <string>
#include <vector>

#include "capture/segment.h"

namespace keyheat::test {

inline constexpr Nanos kStart = 1'700'000'000 * kSecond;

inline std::string bulk(std::string_view value) { return fmt::format("${}\r\n{}\r\n", value.size(), value); }
inline std::string blob(size_t bytes) { return bulk(std::string(bytes, 'x')); }

inline std::string array(const std::vector<std::string>& words) {
  std::string text = fmt::format("*{}\r\n", words.size());
  for (const std::string& word : words) text += bulk(word);
  return text;
}

// A segment that owns its bytes.
struct Packet {
  Segment segment;
  Route route;
  std::string bytes;

  void deliver_to(SegmentSink& sink) const {
    Segment whole = segment;
    whole.payload = bytes;
    whole.route = &route;
    sink.on_segment(whole);
  }
};

class Wire {
 public:
  // Sequence numbers start near their wrap.
  explicit Wire(uint16_t server_port = 6379, uint16_t client_port = 40000,
                uint32_t first_seq = UINT32_MAX - 500)
      : route_{{{{Address::v4("\x0a\0\1\7"), client_port}, {Address::v4("\x0a\0\0\5"), server_port}}}},
        next_{first_seq, first_seq - 900} {}

  Wire& open() {
    add(0, Segment::kSyn, "");
    ++next_[0];
    add(1, Segment::kSyn | Segment::kAck, "");
    ++next_[1];
    return *this;
  }
  Wire& request(std::string_view bytes) { return add(0, Segment::kAck, bytes); }
  Wire& reply(std::string_view bytes) { return add(1, Segment::kAck, bytes); }
  Wire& exchange(const std::vector<std::string>& words, std::string_view answer) {
    return request(array(words)).reply(answer);
  }
  Wire& wait(Nanos duration) {
    now += duration;
    return *this;
  }
  // The latest packet is not captured.
  Wire& lost() {
    packets.pop_back();
    return *this;
  }

  Wire& add(uint8_t from, uint8_t flags, std::string_view bytes) {
    now += 10 * kMicrosecond;
    const uint64_t flow = hash_words(route_.ends[0].port, route_.ends[1].port);
    packets.push_back({{.flow = flow,
                        .time = now,
                        .seq = next_[from],
                        .ack = next_[from ^ 1U],
                        .from = from,
                        .flags = flags},
                       route_,
                       std::string(bytes)});
    next_[from] += static_cast<uint32_t>(bytes.size());
    return *this;
  }

  std::vector<Packet> packets;
  Nanos now = kStart;

 private:
  Route route_;
  std::array<uint32_t, 2> next_;
};

}  // namespace keyheat::test
