// What every source yields: one TCP segment of one connection.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string_view>

#include "capture/program.h"
#include "core/address.h"
#include "core/time.h"

namespace keyheat {

struct Route {
  // Where a capture of all interfaces saw the packet. One that is forwarded is seen twice.
  enum class Hop : uint8_t { kUnknown, kArriving, kLeaving };

  std::array<Endpoint, 2> ends;
  uint32_t netns = 0;
  bool oriented = false;   // Whether ends[1] is known to be the server.
  bool via_proxy = false;  // ends[0] is a mesh sidecar, not the real client.
  bool tunnelled = false;
  uint64_t cgroup = 0;  // The server's.
  Hop hop = Hop::kUnknown;
  std::shared_ptr<const Program> program;  // The client's, from the client side.
};

struct Segment {
  enum Flag : uint8_t {
    kFin = 1,  // These four are TCP's own bits.
    kSyn = 2,
    kReset = 4,
    kAck = 16,
    kFresh = 8,        // The payload starts the connection, though no handshake was delivered.
    kWoken = 32,       // The source had stopped following the connection.
    kFromSocket = 64,  // Never recorded ahead of what it acknowledges; `missing` was left out on purpose.
    kRouteOnly = 128,  // No bytes: the source announces a connection, which may reuse a closing one's flow.
  };

  uint64_t flow = 0;  // The same in both directions.
  Nanos time = 0;
  std::string_view payload;      // Valid during the call that delivers it.
  const Route* route = nullptr;  // Likewise. Absent once the source has announced it.
  uint32_t seq = 0;
  uint32_t ack = 0;
  uint32_t missing = 0;  // Bytes that follow `payload` in the stream but were not captured.
  uint8_t from = 0;      // The sender's index in Route::ends.
  uint8_t flags = 0;

  bool has(uint8_t any) const { return (flags & any) != 0; }
  uint32_t length() const { return static_cast<uint32_t>(payload.size()) + missing; }
};

class SegmentSink {
 public:
  virtual ~SegmentSink() = default;
  virtual void on_segment(const Segment& segment) = 0;
  // TLS on a Redis port that nothing reads, from a source that counts it and does not copy it.
  virtual void on_encrypted(const ServerId& /*server*/, uint64_t /*bytes*/) {}
};

// What a source can do with what the decoder learns. All of it is optional.
class SourceHints {
 public:
  virtual ~SourceHints() = default;
  virtual void redis_on(uint16_t /*port*/) {}
  virtual void foreign_on(uint16_t /*port*/) {}
  // A replication link, whose snapshot and stream of writes are not worth copying.
  virtual void ignore(uint64_t /*flow*/) {}
  virtual void copy_whole(uint64_t /*flow*/) {}
};

}  // namespace keyheat
