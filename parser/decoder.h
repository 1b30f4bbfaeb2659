// One worker's connections: segments in, events out.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>

#include "parser/connection.h"
#include "parser/segment_group.h"

namespace keyheat {

class Decoder final : public SegmentSink {
 public:
  static constexpr size_t kMaxConnections = 1 << 18;

  Decoder(const PortFilter& ports, bool sampled, EventSink& sink, SourceHints& hints, Health& health)
      : context_{ports, sampled, sink, hints, health} {}

  void on_segment(const Segment& segment) override;
  void on_encrypted(const ServerId& server, uint64_t bytes) override {
    Peer peer{.server = server};
    context_.sink.on_encrypted(peer, bytes);
  }
  // Among many connections, a few segments may wait for others. This decodes them.
  void decode_group();
  // Emits what has waited long enough, and forgets connections that are gone.
  void on_tick(Nanos now);
  // The capture has ended.
  void finish();

  size_t connections() const { return flows_.size(); }

 private:
  // A connection with its TCP state.
  struct Flow {
    Flow(DecoderContext& context, uint64_t id, const Route& route) : connection(context, id, route) {}

    TcpOrder order;
    Nanos last_seen = 0;
    bool is_started = false;
    bool listed_waiting = false;
    bool listed_closing = false;
    Connection connection;
  };
  using Table = absl::flat_hash_map<uint64_t, std::unique_ptr<Flow>, Prehashed>;
  struct Closing {
    uint64_t id;
    Nanos time;
  };

  struct CachedFlow {
    uint64_t id = 0;
    Flow* flow = nullptr;
  };

  // The first segment of a flow, as a capture of all interfaces saw it arrive.
  struct Arrived {
    uint64_t signature = 0;
    uint64_t id = 0;
  };

  void ignore_nat_copy(const Segment& segment, Connection& connection);
  void decode(const Segment& segment);
  Flow* find(uint64_t id);
  void erase(uint64_t id);
  Flow* open(const Segment& segment, const Route* route);
  Flow* prepare(const Segment& segment, Flow* flow);
  void note_state(uint64_t id, Flow& flow);
  void end(Flow& flow);
  void forget_closed(Nanos before);
  void forget_idle(Nanos now, bool crowded);

  DecoderContext context_;
  std::array<CachedFlow, 2048> flow_cache_{};  // Saves a busy connection one dependent load.
  Table flows_;
  SegmentGroup group_;
  std::array<Arrived, 256> arrived_{};
  std::vector<uint64_t> waiting_;
  std::deque<Closing> closing_;
  size_t waiting_bytes_ = 0;
  Nanos started_at_ = 0;
  Nanos swept_at_ = 0;
};

}  // namespace keyheat
