// The life of connections.
#include "parser/decoder.h"

#include <absl/container/inlined_vector.h>

namespace keyheat {
namespace {

constexpr size_t kCachedConnections = 512;  // The state of more does not stay in the CPU's cache.
constexpr Nanos kLinger = 2 * kSecond;      // For segments that are sent again after the end.
constexpr size_t kMaxLingering = 1 << 14;
constexpr Nanos kSweepPeriod = 60 * kSecond;
constexpr Nanos kMaxIdle = 24 * 3600 * kSecond;

}  // namespace

inline Decoder::Flow* Decoder::find(uint64_t id) {
  CachedFlow& known = flow_cache_[id % flow_cache_.size()];
  if (known.id != id || known.flow == nullptr) [[unlikely]] {
    const auto found = flows_.find(id);
    known = {id, found == flows_.end() ? nullptr : found->second.get()};
  }
  return known.flow;
}

void Decoder::erase(uint64_t id) {
  flow_cache_[id % flow_cache_.size()] = {};
  flows_.erase(id);
}

void Decoder::on_segment(const Segment& segment) {
  if (flows_.size() <= closing_.size() + kCachedConnections && group_.empty()) [[likely]] {
    return decode(segment);
  }
  if (segment.payload.size() > SegmentGroup::kMaxPayloadBytes) {
    decode_group();
    return decode(segment);
  }
  group_.add(segment);
  if (group_.is_full()) decode_group();
}

// A connection's state is a chain of four cache misses. A group follows all its chains in step.
[[gnu::noinline]] void Decoder::decode_group() {
  const std::span<const Segment> segments = group_.take();
  for (const Segment& segment : segments) flows_.prefetch(segment.flow);
  absl::InlinedVector<const Connection*, SegmentGroup::kMaxSegments> known;
  for (const Segment& segment : segments) {
    const Flow* flow = find(segment.flow);
    if (flow == nullptr) continue;
    prefetch(flow, sizeof(Flow));
    known.push_back(&flow->connection);
  }
  size_t idle = 0;
  absl::InlinedVector<InflightState*, SegmentGroup::kMaxSegments> states;
  for (const Connection* connection : known) {
    InflightState* state =
        connection->inflight() != nullptr ? connection->inflight() : context_.pool.upcoming(idle++);
    if (state != nullptr) prefetch(states.emplace_back(state), InflightState::kHotBytes);
  }
  for (InflightState* state : states) state->session.queue().prefetch_front();
  for (const Segment& segment : segments) decode(segment);
}

[[gnu::flatten, gnu::noinline]] void Decoder::decode(const Segment& segment) {
  Flow* flow = find(segment.flow);
  constexpr uint8_t kUnusual = Segment::kSyn | Segment::kFresh | Segment::kWoken | Segment::kRouteOnly;
  if (flow == nullptr || !flow->is_started || segment.has(kUnusual) ||
      flow->order.is_of_another_connection(segment)) [[unlikely]] {
    flow = prepare(segment, flow);
    if (flow == nullptr) return;
  }
  flow->last_seen = segment.time;
  flow->order.add(segment, flow->connection, waiting_bytes_);
  if (flow->order.is_waiting() || segment.has(Segment::kFin | Segment::kReset)) [[unlikely]] {
    note_state(segment.flow, *flow);
  }
}

// Opens and starts the flow, or replaces it if the segment cannot continue it. Null means skip the segment.
[[gnu::noinline]] Decoder::Flow* Decoder::prepare(const Segment& segment, Flow* flow) {
  if (started_at_ == 0) started_at_ = swept_at_ = segment.time;
  if (flow == nullptr) {
    if (segment.length() == 0 && !segment.has(Segment::kSyn | Segment::kRouteOnly)) return nullptr;
    flow = open(segment, segment.route);
  } else if (flow->is_started && !segment.has(Segment::kRouteOnly) &&
             (segment.has(Segment::kWoken) || flow->order.is_of_another_connection(segment))) {
    const Route route = flow->connection.route();
    end(*flow);
    erase(segment.flow);
    flow = open(segment, segment.route != nullptr ? segment.route : &route);
  }
  if (flow == nullptr) return nullptr;
  flow->last_seen = segment.time;
  flow->listed_closing = flow->listed_closing && !segment.has(Segment::kRouteOnly);
  if (segment.route != nullptr) flow->connection.set_program(*segment.route);
  if (segment.has(Segment::kRouteOnly)) return nullptr;
  if (flow->is_started) return flow;

  Connection& connection = flow->connection;
  if (segment.has(Segment::kSyn))
    connection.set_client_end(segment.from ^ (segment.has(Segment::kAck) ? 1 : 0));
  if (!connection.is_port_watched()) {
    ++context_.health[Stat::kExcludedPort];
    erase(segment.flow);
    return nullptr;
  }
  if (segment.has(Segment::kSyn | Segment::kFresh)) {
    connection.start_at_first_byte();
  } else {
    connection.start_mid_stream(segment.has(Segment::kWoken) ? segment.time : started_at_);
  }
  flow->is_started = true;
  if (segment.route != nullptr && segment.route->hop != Route::Hop::kUnknown)
    ignore_nat_copy(segment, connection);
  return flow;
}

// A host that translates addresses shows each packet twice, as two flows: arriving, and then leaving with the
// same sequence numbers. The flow next to the server has its real address, and the other the client's.
void Decoder::ignore_nat_copy(const Segment& segment, Connection& connection) {
  const uint64_t signature =
      hash_words(uint64_t{segment.seq} << 32 | segment.ack, hash_bytes(segment.payload));
  Arrived& arrived = arrived_[signature % arrived_.size()];
  if (segment.route->hop == Route::Hop::kArriving) return void(arrived = {signature, segment.flow});
  Flow* first = arrived.signature == signature && arrived.id != segment.flow ? find(arrived.id) : nullptr;
  if (first == nullptr || segment.time - first->last_seen > kTick) return;
  const bool keeps_server_side = first->connection.server().endpoint != connection.server().endpoint;
  const bool is_server_side = connection.is_client_end(segment.from);
  (is_server_side == keeps_server_side ? first->connection : connection).ignore();
  arrived = {};
}

Decoder::Flow* Decoder::open(const Segment& segment, const Route* route) {
  if (route == nullptr) {
    ++context_.health[Stat::kUnknownConnection];
    return nullptr;
  }
  if (flows_.size() >= kMaxConnections && segment.time - swept_at_ >= kSecond)
    forget_idle(segment.time, true);
  if (flows_.size() >= kMaxConnections) {
    ++context_.health[Stat::kConnectionLimit];
    return nullptr;
  }
  return (flows_[segment.flow] = std::make_unique<Flow>(context_, segment.flow, *route)).get();
}

[[gnu::noinline]] void Decoder::note_state(uint64_t id, Flow& flow) {
  if (flow.order.is_waiting() && !std::exchange(flow.listed_waiting, true)) waiting_.push_back(id);
  if (flow.order.is_closed()) end(flow);
  if (flow.order.is_closing() && !std::exchange(flow.listed_closing, true)) {
    closing_.push_back({id, flow.last_seen});
    if (closing_.size() > kMaxLingering) forget_closed(closing_.front().time + 1);
  }
}

void Decoder::end(Flow& flow) {
  flow.order.flush(flow.connection, waiting_bytes_);
  flow.connection.finish();
}

void Decoder::on_tick(Nanos now) {
  decode_group();
  if (started_at_ == 0) started_at_ = swept_at_ = now;
  std::erase_if(waiting_, [&](uint64_t id) {
    Flow* flow = find(id);
    if (flow == nullptr) return true;
    flow->order.expire(now, flow->connection, waiting_bytes_);
    flow->listed_waiting = flow->order.is_waiting();
    return !flow->listed_waiting;
  });
  // Backwards, since one that releases its in-flight state changes places with the last.
  for (size_t index = context_.pool.in_use(); index > 0; --index) context_.pool.owner(index - 1).on_tick(now);
  context_.pool.free_some_spares();
  forget_closed(now - kLinger);
  if (now - swept_at_ >= kSweepPeriod) forget_idle(now, false);
}

void Decoder::forget_closed(Nanos before) {
  for (; !closing_.empty() && closing_.front().time < before; closing_.pop_front()) {
    Flow* flow = find(closing_.front().id);
    if (flow == nullptr) continue;
    // A client may close its half and still await replies.
    if (flow->order.is_closed() || (flow->order.is_closing() && flow->connection.inflight() == nullptr)) {
      end(*flow);
      erase(closing_.front().id);
    }
  }
}

void Decoder::forget_idle(Nanos now, bool crowded) {
  swept_at_ = now;
  flow_cache_.fill({});
  absl::erase_if(flows_, [&](const auto& entry) {
    Flow& flow = *entry.second;
    // A sample misses most closes.
    const bool worth_keeping = flow.connection.is_redis() && !flow.order.is_closing() && !context_.is_sampled;
    const Nanos patience = worth_keeping ? kMaxIdle : kSweepPeriod;
    if (now - flow.last_seen < (crowded ? kLinger : patience)) return false;
    end(flow);
    return true;
  });
}

void Decoder::finish() {
  decode_group();
  for (const auto& [id, flow] : flows_) end(*flow);
}

}  // namespace keyheat
