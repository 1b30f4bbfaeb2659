// The life of connections.
#include "parser/decoder.h"

#include <absl/container/inlined_vector.h>

namespace keyheat {
namespace {

constexpr size_t kCachedConnections = 512;  // The state of more does not stay in the CPU's cache.
constexpr Nanos kLinger = 2 * kSecond;      // For segments that are sent again after the end.
constexpr size_t kMaxLingering = 1 << 14;
constexpr Nanos kSweepPeriod = 60 * kSecond;
constexpr Nanos kLongestIdle = 24 * 3600 * kSecond;

}  // namespace

inline Decoder::Connection* Decoder::find(uint64_t flow) {
  Known& known = recent_[flow % recent_.size()];
  if (known.flow != flow || known.connection == nullptr) [[unlikely]] {
    const auto found = connections_.find(flow);
    known = {flow, found == connections_.end() ? nullptr : found->second.get()};
  }
  return known.connection;
}

void Decoder::erase(uint64_t flow) {
  recent_[flow % recent_.size()] = {};
  connections_.erase(flow);
}

void Decoder::on_segment(const Segment& segment) {
  if (connections_.size() <= closing_.size() + kCachedConnections && group_.empty()) [[likely]] {
    return decode(segment);
  }
  if (segment.payload.size() > SegmentGroup::kLongestPayload) {
    catch_up();
    return decode(segment);
  }
  group_.add(segment);
  if (group_.is_full()) catch_up();
}

// A connection's state is a chain of four cache misses. A group follows all its chains in step.
[[gnu::noinline]] void Decoder::catch_up() {
  const std::span<const Segment> segments = group_.take();
  for (const Segment& segment : segments) connections_.prefetch(segment.flow);
  absl::InlinedVector<const Conversation*, SegmentGroup::kMaxSegments> known;
  for (const Segment& segment : segments) {
    const Connection* connection = find(segment.flow);
    if (connection == nullptr) continue;
    prefetch(connection, sizeof(Connection));
    known.push_back(&connection->conversation);
  }
  size_t idle = 0;
  absl::InlinedVector<Work*, SegmentGroup::kMaxSegments> areas;
  for (const Conversation* conversation : known) {
    Work* work = conversation->is_busy() ? conversation->work() : space_.spare(idle++);
    if (work != nullptr) prefetch(areas.emplace_back(work), sizeof(Work));
  }
  for (Work* work : areas) work->session.queue().prefetch_front();
  for (const Segment& segment : segments) decode(segment);
}

[[gnu::flatten, gnu::noinline]] void Decoder::decode(const Segment& segment) {
  Connection* connection = find(segment.flow);
  constexpr uint8_t kUnusual = Segment::kSyn | Segment::kFresh | Segment::kWoken | Segment::kRouteOnly;
  if (connection == nullptr || !connection->begun || segment.has(kUnusual) ||
      connection->order.is_stranger(segment)) [[unlikely]] {
    connection = prepare(segment, connection);
    if (connection == nullptr) return;
  }
  connection->heard_at = segment.time;
  connection->order.add(segment, connection->conversation, waiting_bytes_);
  if (connection->order.is_waiting() || segment.has(Segment::kFin | Segment::kReset)) [[unlikely]] {
    note_state(segment.flow, *connection);
  }
}

[[gnu::noinline]] Decoder::Connection* Decoder::prepare(const Segment& segment, Connection* connection) {
  if (started_at_ == 0) started_at_ = swept_at_ = segment.time;
  if (connection == nullptr) {
    if (segment.length() == 0 && !segment.has(Segment::kSyn | Segment::kRouteOnly)) return nullptr;
    connection = open(segment, segment.route);
  } else if (connection->begun && !segment.has(Segment::kRouteOnly) &&
             (segment.has(Segment::kWoken) || connection->order.is_stranger(segment))) {
    const Route route = connection->conversation.route();
    end(*connection);
    erase(segment.flow);
    connection = open(segment, segment.route != nullptr ? segment.route : &route);
  }
  if (connection == nullptr) return nullptr;
  connection->heard_at = segment.time;
  connection->listed_closing = connection->listed_closing && !segment.has(Segment::kRouteOnly);
  if (segment.has(Segment::kRouteOnly)) return nullptr;
  if (connection->begun) return connection;

  Conversation& conversation = connection->conversation;
  if (segment.has(Segment::kSyn))
    conversation.set_client_end(segment.from ^ (segment.has(Segment::kAck) ? 1 : 0));
  if (!conversation.is_watched()) {
    ++space_.health[Stat::kExcludedPort];
    erase(segment.flow);
    return nullptr;
  }
  using enum Conversation::Start;
  const bool was_silent = segment.time - started_at_ >= kSecond && !segment.has(Segment::kWoken);
  const Conversation::Start late = was_silent ? kAfterSilence : kMidStream;
  conversation.begin(segment.has(Segment::kSyn | Segment::kFresh) ? kFirstByte : late);
  connection->begun = true;
  return connection;
}

Decoder::Connection* Decoder::open(const Segment& segment, const Route* route) {
  if (route == nullptr) {
    ++space_.health[Stat::kUnknownConnection];
    return nullptr;
  }
  if (connections_.size() >= kMaxConnections && segment.time - swept_at_ >= kSecond)
    forget_idle(segment.time, true);
  if (connections_.size() >= kMaxConnections) {
    ++space_.health[Stat::kConnectionLimit];
    return nullptr;
  }
  return (connections_[segment.flow] = std::make_unique<Connection>(space_, segment.flow, *route)).get();
}

[[gnu::noinline]] void Decoder::note_state(uint64_t flow, Connection& connection) {
  if (connection.order.is_waiting() && !std::exchange(connection.listed_waiting, true))
    waiting_.push_back(flow);
  if (connection.order.is_closed()) end(connection);
  if (connection.order.is_closing() && !std::exchange(connection.listed_closing, true)) {
    closing_.push_back({flow, connection.heard_at});
    if (closing_.size() > kMaxLingering) forget_closed(closing_.front().time + 1);
  }
}

void Decoder::end(Connection& connection) {
  connection.order.flush(connection.conversation, waiting_bytes_);
  connection.conversation.finish();
}

void Decoder::on_tick(Nanos now) {
  catch_up();
  if (started_at_ == 0) started_at_ = swept_at_ = now;
  std::erase_if(waiting_, [&](uint64_t flow) {
    Connection* connection = find(flow);
    if (connection == nullptr) return true;
    connection->order.expire(now, connection->conversation, waiting_bytes_);
    connection->listed_waiting = connection->order.is_waiting();
    return !connection->listed_waiting;
  });
  // Backwards, since one that gives its work area back changes places with the last.
  for (size_t index = space_.lent(); index > 0; --index) space_.borrower(index - 1).on_tick(now);
  space_.free_some_spares();
  forget_closed(now - kLinger);
  if (now - swept_at_ >= kSweepPeriod) forget_idle(now, false);
}

void Decoder::forget_closed(Nanos before) {
  for (; !closing_.empty() && closing_.front().time < before; closing_.pop_front()) {
    Connection* connection = find(closing_.front().flow);
    if (connection == nullptr) continue;
    // A client may close its half and still await replies.
    if (connection->order.is_closed() ||
        (connection->order.is_closing() && !connection->conversation.is_busy())) {
      end(*connection);
      erase(closing_.front().flow);
    }
  }
}

void Decoder::forget_idle(Nanos now, bool crowded) {
  swept_at_ = now;
  recent_.fill({});
  absl::erase_if(connections_, [&](const auto& entry) {
    Connection& connection = *entry.second;
    // A sample misses most closes.
    const bool worth_keeping =
        connection.conversation.is_redis() && !connection.order.is_closing() && !space_.is_sampled;
    const Nanos patience = worth_keeping ? kLongestIdle : kSweepPeriod;
    if (now - connection.heard_at < (crowded ? kLinger : patience)) return false;
    end(connection);
    return true;
  });
}

void Decoder::finish() {
  catch_up();
  for (const auto& [flow, connection] : connections_) end(*connection);
}

}  // namespace keyheat
