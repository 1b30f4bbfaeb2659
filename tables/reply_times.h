// Sums up when each server replied, and keeps single calls only where they may explain a silence.
#pragma once

#include "tables/batch.h"

namespace keyheat {

class ReplyTimes {
 public:
  // Whether the batch can take this many more calls.
  static bool has_room(const Batch& batch, size_t calls) {
    return batch.bursts.size() + batch.suspects.size() + calls <= Batch::kMaxTimings;
  }

  // Cheap calls, each with a cost below kMinSilence, that one connection sent and had answered together.
  void add_cheap(Batch& batch, const Peer& peer, Nanos sent_at, Nanos answered_at, size_t calls,
                 Nanos max_cost) {
    Batch::ServerRow& server = batch.servers[peer.cursor.server];
    server.min_latency = std::min(server.min_latency, answered_at - sent_at);
    server.cheap_calls += calls;
    Batch::Burst& burst = burst_at(batch, peer.cursor.server, sent_at, answered_at);
    if (sent_at + kMinSilence <= burst.begin) add_waiting(burst, peer, sent_at, calls, max_cost);
  }
  void add(Batch& batch, const Peer& peer, const Call& call);

  // For a new batch.
  void clear() { servers_.clear(); }

 private:
  struct OfServer {
    uint32_t burst = UINT32_MAX;
    // When the latest three rounds ended, latest first. A round ends at the first reply to a request sent in
    // it.
    std::array<Nanos, 3> rounds{};
  };
  // Requests that one connection sent together, and that are being answered.
  struct Pipeline {
    const Peer* peer = nullptr;
    Nanos sent_at = 0;
    Nanos burst_begin = 0;
    Latency waiting;
    bool has_suspect = false;
  };

  Batch::Burst& burst_at(Batch& batch, uint16_t server, Nanos sent_at, Nanos answered_at) {
    if (server >= servers_.size()) [[unlikely]] {
      servers_.resize(server + 1U);
    }
    OfServer& state = servers_[server];
    if (sent_at > state.rounds[0]) state.rounds = {answered_at, state.rounds[0], state.rounds[1]};
    if (state.burst < batch.bursts.size()) [[likely]] {
      Batch::Burst& burst = batch.bursts[state.burst];
      if (answered_at < burst.end + kMinSilence && answered_at > burst.begin - kMinSilence) [[likely]] {
        burst.end = std::max(burst.end, answered_at);
        return burst;
      }
    }
    state.burst = static_cast<uint32_t>(batch.bursts.size());
    return batch.bursts.emplace_back(
        Batch::Burst{.begin = answered_at, .end = answered_at, .server = server});
  }

  Pipeline& pipeline_of(const Peer& peer, Nanos sent_at, const Batch::Burst& burst) {
    if (pipeline_.peer != &peer || pipeline_.sent_at != sent_at || pipeline_.burst_begin != burst.begin)
      pipeline_ = {&peer, sent_at, burst.begin};
    return pipeline_;
  }

  // Calls that share a pipeline with a suspect are not counted as others that wait for it.
  void add_waiting(Batch::Burst& burst, const Peer& peer, Nanos sent_at, size_t calls, Nanos max_cost) {
    burst.first_sent_at = std::min(burst.first_sent_at, sent_at);
    burst.max_cost += max_cost;
    Pipeline& pipeline = pipeline_of(peer, sent_at, burst);
    if (pipeline.has_suspect) return;
    const Latency waited{(burst.begin - sent_at) * static_cast<Nanos>(calls), calls};
    pipeline.waiting += waited;
    burst.waiting += waited;
  }

  std::vector<OfServer> servers_;  // By the batch's rows.
  Pipeline pipeline_;
};

}  // namespace keyheat
