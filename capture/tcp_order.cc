// The unusual segments: first ones, repeats, and those that must wait.
#include "capture/tcp_order.h"

namespace keyheat {
namespace {

constexpr int32_t kFarAhead = 1 << 30;  // The largest TCP window.
constexpr int32_t kFarBehind = -(1 << 26);
constexpr size_t kKeptOverheadBytes = 160;

// Acknowledged bytes are never sent again; they can only be late on a mirror port.
constexpr Nanos kMirrorSkew = 50 * kMillisecond;
constexpr Nanos kRetransmission = 10 * kSecond;
// With one direction only, no acknowledgement will ever settle it.
constexpr Nanos kOneWayPatience = kSecond;

}  // namespace

[[gnu::noinline]] bool TcpOrder::is_out_of_place(const Segment& segment) const {
  const State state = state_[segment.from];
  if (segment.has(Segment::kSyn | Segment::kFresh)) {
    const uint32_t first = segment.seq + (segment.has(Segment::kSyn) ? 1 : 0);
    return state != State::kUnknown && first != first_[segment.from];
  }
  if (state == State::kUnknown || segment.length() == 0) return false;
  const int32_t ahead = lead(segment.from, segment.seq);
  return ahead > kFarAhead || ahead < kFarBehind || (ahead > 0 && state == State::kFinished);
}

void TcpOrder::learn_start(Segment& segment) {
  const size_t other = segment.from ^ 1U;
  const bool opens = segment.has(Segment::kSyn | Segment::kFresh);
  if (segment.has(Segment::kSyn)) ++segment.seq;
  if (state_[segment.from] == State::kUnknown) {
    next_[segment.from] = segment.seq;
    first_[segment.from] = segment.seq;
  }
  if (state_[segment.from] < State::kHeard) state_[segment.from] = State::kHeard;
  // Knowing where the other direction starts shows the loss of its first bytes.
  if (state_[other] == State::kUnknown && segment.has(Segment::kAck) && segment.seq == first_[segment.from] &&
      (opens || opened_)) {
    next_[other] = first_[other] = segment.ack;
    state_[other] = State::kExpected;
  }
  opened_ = opened_ || opens;
}

[[gnu::noinline]] void TcpOrder::add_unusual(Segment segment, StreamReader& reader, size_t& waiting_bytes) {
  if (segment.has(Segment::kReset)) {
    reset_ = true;
    return;
  }
  learn_start(segment);
  if (is_ready(segment)) {
    deliver_new_part(segment, reader);
    if (waiting_) deliver_ready(segment.time, reader, waiting_bytes);
    return;
  }
  const bool far = lead(segment.from, segment.seq) > kFarAhead ||
                   (runs_ahead(segment) && lead(segment.from ^ 1U, segment.ack) > kFarAhead);
  if (far && segment.length() == 0) return;
  if (far) segment.flags &= ~Segment::kAck;
  if (lead(segment.from, segment.seq) < 0 && segment.length() == 0) segment.seq = next_[segment.from];

  if (!waiting_) waiting_ = std::make_unique<Waiting>();
  Kept& kept = waiting_->by_seq[segment.from]
                   .emplace(segment.seq, Kept{segment, std::string(segment.payload)})
                   ->second;
  kept.segment.payload = kept.bytes;
  kept.segment.route = nullptr;
  waiting_->bytes += kept.bytes.size() + kKeptOverheadBytes;
  waiting_bytes += kept.bytes.size() + kKeptOverheadBytes;
  expire(segment.time, reader, waiting_bytes);
  while (waiting_ && (waiting_->bytes > kMaxWaitingBytes || waiting_bytes > kMaxWaitingBytesInAll)) {
    give_up_earliest(reader, waiting_bytes);
  }
}

void TcpOrder::deliver_new_part(Segment segment, StreamReader& reader) {
  const uint32_t old = next_[segment.from] - segment.seq;
  if (old > segment.length() || state_[segment.from] == State::kFinished) return;
  const auto old_captured = static_cast<uint32_t>(std::min<size_t>(old, segment.payload.size()));
  segment.payload.remove_prefix(old_captured);
  segment.missing -= old - old_captured;
  segment.seq += old;
  deliver(segment, reader);
}

void TcpOrder::deliver_ready(Nanos not_before, StreamReader& reader, size_t& waiting_bytes) {
  for (bool moved = true; moved;) {
    moved = false;
    for (auto& queue : waiting_->by_seq) {
      if (queue.empty() || !is_ready(queue.begin()->second.segment)) continue;
      const auto node = queue.extract(queue.begin());
      Segment segment = node.mapped().segment;
      segment.time = std::max(segment.time, not_before);
      waiting_->bytes -= segment.payload.size() + kKeptOverheadBytes;
      waiting_bytes -= segment.payload.size() + kKeptOverheadBytes;
      deliver_new_part(segment, reader);
      moved = true;
    }
  }
  if (waiting_->bytes == 0) waiting_.reset();
}

const Segment& TcpOrder::earliest_waiting() const {
  const auto& [first, second] = waiting_->by_seq;
  if (first.empty() || second.empty()) return (first.empty() ? second : first).begin()->second.segment;
  const Segment& a = first.begin()->second.segment;
  const Segment& b = second.begin()->second.segment;
  const bool a_follows_b = Before{}(b.seq, a.ack);
  if (a_follows_b != Before{}(a.seq, b.ack)) return a_follows_b ? b : a;
  return a.time <= b.time ? a : b;
}

void TcpOrder::skip_to(uint8_t from, uint32_t seq, Nanos time, StreamReader& reader) {
  const int32_t gap = lead(from, seq);
  if (gap <= 0) return;
  next_[from] = seq;
  if (state_[from] != State::kFinished) reader.on_hole({static_cast<uint32_t>(gap), time, from});
}

void TcpOrder::give_up_earliest(StreamReader& reader, size_t& waiting_bytes) {
  const Segment& segment = earliest_waiting();
  const auto other = static_cast<uint8_t>(segment.from ^ 1U);
  const auto& opposite = waiting_->by_seq[other];
  // Never skips bytes that are here, waiting.
  const bool crosses = !opposite.empty() && Before{}(opposite.begin()->first, segment.ack);
  if (runs_ahead(segment))
    skip_to(other, crosses ? opposite.begin()->first : segment.ack, segment.time, reader);
  skip_to(segment.from, segment.seq, segment.time, reader);
  waiting_->by_seq[segment.from].begin()->second.segment.flags &= crosses ? ~Segment::kAck : 0xff;
  deliver_ready(0, reader, waiting_bytes);
}

void TcpOrder::expire(Nanos now, StreamReader& reader, size_t& waiting_bytes) {
  while (waiting_) {
    const Segment& segment = earliest_waiting();
    const auto& opposite = waiting_->by_seq[segment.from ^ 1U];
    const bool own_gap = lead(segment.from, segment.seq) > 0;
    const bool acknowledged = runs_ahead(segment) ||
                              (!opposite.empty() && own_gap && runs_ahead(opposite.rbegin()->second.segment));
    Nanos patience = state_[segment.from ^ 1U] < State::kHeard ? kOneWayPatience : kRetransmission;
    if (acknowledged) patience = segment.has(Segment::kFromSocket) ? 0 : kMirrorSkew;
    if (now - segment.time < patience) return;
    give_up_earliest(reader, waiting_bytes);
  }
}

void TcpOrder::flush(StreamReader& reader, size_t& waiting_bytes) {
  while (waiting_) give_up_earliest(reader, waiting_bytes);
}

}  // namespace keyheat
