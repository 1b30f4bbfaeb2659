// One worker's connections: segments in, events out.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>

#include "parser/conversation.h"
#include "parser/segment_group.h"

namespace keyheat {

class Decoder final : public SegmentSink {
 public:
  static constexpr size_t kMaxConnections = 1 << 18;

  Decoder(const PortFilter& ports, bool sampled, EventSink& sink, SourceHints& hints, Health& health)
      : space_(ports, sampled, sink, hints, health) {}

  void on_segment(const Segment& segment) override;
  // Among many connections, a few segments may wait for others. This decodes them.
  void catch_up();
  // Tells what has waited long enough, and forgets connections that are gone.
  void on_tick(Nanos now);
  // The capture has ended.
  void finish();

  size_t connections() const { return connections_.size(); }

 private:
  struct Connection {
    Connection(Workspace& space, uint64_t flow, const Route& route) : conversation(space, flow, route) {}

    TcpOrder order;
    Nanos heard_at = 0;
    bool begun = false;
    bool listed_waiting = false;
    bool listed_closing = false;
    Conversation conversation;
  };
  using Table = absl::flat_hash_map<uint64_t, std::unique_ptr<Connection>, Prehashed>;
  struct Closing {
    uint64_t flow;
    Nanos time;
  };

  struct Known {
    uint64_t flow = 0;
    Connection* connection = nullptr;
  };

  void decode(const Segment& segment);
  Connection* find(uint64_t flow);
  void erase(uint64_t flow);
  Connection* open(const Segment& segment, const Route* route);
  Connection* prepare(const Segment& segment, Connection* connection);
  void note_state(uint64_t flow, Connection& connection);
  void end(Connection& connection);
  void forget_closed(Nanos before);
  void forget_idle(Nanos now, bool crowded);

  Workspace space_;
  std::array<Known, 2048> recent_{};  // Saves a busy connection one dependent load.
  Table connections_;
  SegmentGroup group_;
  std::vector<uint64_t> waiting_;
  std::deque<Closing> closing_;
  size_t waiting_bytes_ = 0;
  Nanos started_at_ = 0;
  Nanos swept_at_ = 0;
};

}  // namespace keyheat
