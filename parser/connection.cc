// Reading requests, replies and holes.
#include "parser/connection.h"

namespace keyheat {
namespace {

constexpr size_t kMaxHeldBytes = 8 << 20;
constexpr size_t kShortRequestBytes = 512;
constexpr Nanos kDetectionTimeout = 2 * kSecond;

}  // namespace

void Connection::on_chunk(const Chunk& chunk) {
  if (direction_ != Direction::kCertain) [[unlikely]] {
    check_direction(chunk);
  }
  if (state_.protocol == Protocol::kIgnored) [[unlikely]] {
    return;
  }
  if (chunk.from == server_end_) {
    read_replies(chunk);
  } else {
    read_requests(chunk);
  }
  last_seen_ = chunk.time;
  // While the pool has plenty, a busy connection keeps its in-flight state until the tick.
  if (!state_.is_synced_and_paired() || !context_.pool.has_plenty()) [[unlikely]] {
    release_inflight_if_idle();
  }
}

void Connection::read_requests(const Chunk& chunk) {
  const char* at = chunk.bytes.begin();
  const char* const end = chunk.bytes.end();
  if (!state_.is_synced()) [[unlikely]] {
    if (request_position_ == 0 && state_.framing == Framing::kDetecting) skip_proxy_header(chunk, at);
    validate_chunk(chunk, {at, end});
  }
  request_position_ += static_cast<uint32_t>(chunk.bytes.size());
  while (at < end) {
    if (state_.framing == Framing::kLost && !find_request(chunk, at)) break;
    need_inflight(chunk.time);
    InflightState& inflight = *inflight_;
    const char* const start = at;
    if (inflight.requests.is_idle() && last_request_ == LastRequest::kArray) [[likely]] {
      at = inflight.session.read_requests_fast(at, end, chunk.time, request_position_, inflight.builder);
    }
    if (at == start) [[unlikely]] {
      at = read_request(at, end, chunk.time);
    }
  }
  // The memory that one short request adds can be counted at the tick.
  if (inflight_ != nullptr && (chunk.bytes.size() > kShortRequestBytes || !inflight_->requests.is_idle() ||
                               inflight_->session.queue().size() > 1))
    context_.pool.account(*inflight_);
}

// Reads up to the end of one request, and returns where it stopped.
[[gnu::noinline]] const char* Connection::read_request(const char* start, const char* end, Nanos time) {
  InflightState& inflight = *inflight_;
  // The next reply chunk may answer this request, so it is taken to start a reply.
  if (state_.pairing == Pairing::kLost) state_.pairing = Pairing::kValidating;
  if (inflight.requests.is_idle()) inflight.request_began = time;
  const char* at = start;
  switch (inflight.requests.read(at, end, inflight.builder)) {
    case RequestReader::Result::kRequest:
      finish_request(time, request_position_ - static_cast<uint32_t>(end - at));
      break;
    case RequestReader::Result::kMore:
      break;
    case RequestReader::Result::kBlank:
      // The server ignores an empty line, but in a resync it is more likely the end of a value.
      if (state_.framing == Framing::kResyncing) reject_requests();
      inflight.requests.clear();
      break;
    case RequestReader::Result::kError:
      on_protocol_error();
      return std::max(at, start + 1);
    case RequestReader::Result::kHttp:
      on_foreign_protocol();
      return end;
  }
  return at;
}

void Connection::finish_request(Nanos time, uint32_t stream_position) {
  InflightState& inflight = *inflight_;
  Request& request = *inflight.builder.request();
  request.time = time;
  request.seconds = whole_seconds(time - inflight.request_began);
  request.bytes = inflight.requests.take_bytes();
  request.shared_bytes += request.bytes;
  request.end = stream_position;
  inflight.builder.clear();
  // A replica that is joined late sends nothing else, and must not be taken for a client.
  const bool is_ack = request.action == Request::Action::kReplicaAck;
  if (is_ack) last_request_ = LastRequest::kReplicaAck;
  if (is_ack && !is_redis() && state_.framing == Framing::kResyncing) return;
  if (!state_.is_synced() && !validate_request(request)) return reject_requests();
  if (!is_ack) last_request_ = request.is_inline ? LastRequest::kNoneOrInline : LastRequest::kArray;
  inflight.session.on_request(request);
}

void Connection::read_replies(const Chunk& chunk) {
  has_seen_reply_ = true;
  if (!state_.is_synced_and_paired()) [[unlikely]] {
    if (is_replication_stream(chunk)) return ignore();
    if (state_.framing == Framing::kResyncing)
      inflight_->resync.on_reply_chunk(chunk, inflight_->requests.is_idle());
    const bool may_be_replica = last_request_ == LastRequest::kReplicaAck && !is_redis();
    if (state_.pairing == Pairing::kLost || may_be_replica) return count_skipped(chunk.bytes.size(), chunk);
  }
  need_inflight(chunk.time);
  InflightState& inflight = *inflight_;
  const char* at = chunk.bytes.begin();
  const char* const end = chunk.bytes.end();
  const Arrival arrival{.ended = chunk.time, .received = request_position_ - chunk.unacknowledged};
  while (at < end) {
    const char* const start = at;
    if (inflight.replies.is_idle()) [[likely]] {
      at = inflight.session.read_replies_fast(at, end, arrival);
    }
    if (at == start && !read_reply(chunk, at, arrival)) [[unlikely]] {
      return;
    }
  }
  if (state_.pairing == Pairing::kValidating && inflight.replies.is_idle()) [[unlikely]] {
    inflight.session.on_reply_boundary(arrival);
  }
}

// Reads up to the end of one reply. Returns false if the rest of the chunk cannot be read as replies.
[[gnu::noinline]] bool Connection::read_reply(const Chunk& chunk, const char*& at, Arrival arrival) {
  InflightState& inflight = *inflight_;
  const char* const end = chunk.bytes.end();
  if (inflight.replies.is_idle()) {
    if (inflight.session.accepts_replica({at, end}, arrival.received)) {
      ignore();
      return false;
    }
    inflight.reply_began = chunk.time;
  }
  const Read read = inflight.replies.read(at, end, inflight.session.expected_reply(arrival.received));
  if (read == Read::kMore) return true;
  if (read == Read::kError) [[unlikely]] {
    if (state_.pairing == Pairing::kTrusted && is_redis()) ++context_.health[Stat::kProtocolErrors];
    lose_replies();
    if (state_.protocol == Protocol::kUnknown) on_foreign_protocol();
    count_skipped(static_cast<size_t>(end - at), chunk);
    return false;
  }
  arrival.began = inflight.reply_began;
  const Request* request = inflight.session.on_reply(inflight.replies, arrival);
  if (state_.protocol == Protocol::kUnknown && request != nullptr) [[unlikely]] {
    validate_reply(*request, inflight.replies.reply());
  }
  return true;
}

// For a reply whose last bytes were not captured.
void Connection::finish_reply(Nanos time) {
  const Arrival arrival{inflight_->reply_began, time, request_position_};
  inflight_->session.on_reply(inflight_->replies, arrival);
  inflight_->session.on_reply_boundary(arrival);
}

[[gnu::noinline]] void Connection::on_hole(const Hole& hole) {
  if (state_.protocol == Protocol::kIgnored) return;
  last_seen_ = hole.time;
  if (hole.from == server_end_) {
    on_reply_hole(hole);
  } else {
    on_request_hole(hole);
  }
  release_inflight_if_idle();
}

void Connection::on_request_hole(const Hole& hole) {
  using enum RequestReader::Result;
  request_position_ += hole.bytes;
  const auto result =
      inflight_ != nullptr ? inflight_->requests.skip(hole.bytes, inflight_->builder) : kError;
  if (result == kError) {
    const bool was_detecting = state_.framing == Framing::kDetecting;
    settle_requests(Cutoff::kBytesLost);
    count_hole(hole, false, was_detecting);
    report_lost_write();
    return lose_framing();
  }
  const Request* request = inflight_->builder.request();
  count_hole(hole, request != nullptr && !request->has(Request::kIncomplete), true);
  if (result == kRequest) finish_request(hole.time, request_position_);
}

void Connection::on_reply_hole(const Hole& hole) {
  const Read read = inflight_ != nullptr ? inflight_->replies.skip(hole.bytes) : Read::kError;
  count_hole(hole, read != Read::kError, state_.framing != Framing::kLost);
  if (read == Read::kDone) finish_reply(hole.time);
  if (read != Read::kError) return;
  if (is_redis() && !has_seen_reply_) context_.sink.on_missing_reply(state_.peer);
  if (inflight_ != nullptr) {
    if (state_.framing == Framing::kResyncing && context_.is_sampled) settle_requests(Cutoff::kBytesLost);
    if (state_.is_synced_and_paired() && inflight_->replies.truncate()) finish_reply(hole.time);
    inflight_->session.settle_pairing();
  }
  state_.refutations = 0;  // Other requests are in flight now, and perhaps none.
  lose_replies();
}

void Connection::count_hole(const Hole& hole, bool inside_value, bool may_be_redis) {
  if (hole.on_purpose && inside_value) {
    context_.health[Stat::kLeftInKernel] += hole.bytes;
    return;
  }
  // The eBPF tap leaves out what it takes for a large value. Where the parser knows better, it must stop.
  const bool knows_better =
      hole.from == server_end_ ? state_.pairing == Pairing::kTrusted : state_.framing >= Framing::kDetecting;
  if (hole.on_purpose && knows_better) context_.hints.copy_whole(flow_);
  if ((is_redis() || may_be_redis) && !context_.is_sampled) context_.health[Stat::kGapBytes] += hole.bytes;
}

void Connection::on_tick(Nanos now) {
  InflightState& inflight = *inflight_;
  const bool is_quiet = now - last_seen_ > kTick / 2;
  const bool sample_window_ended = context_.is_sampled && is_quiet;
  if (state_.framing == Framing::kResyncing) {
    // An unanswered request that is only half read may be a slow upload, so it is given more time.
    const bool can_settle = inflight.requests.is_idle() || inflight.resync.was_answered();
    if (sample_window_ended || (inflight.resync.has_timed_out(now) && can_settle))
      settle_requests(Cutoff::kClientStopped);
  } else if (inflight.session.holds_requests() && now - last_seen_ >= kDetectionTimeout) {
    settle_requests(Cutoff::kClientStopped);
  }
  const bool must_make_room = is_quiet && context_.pool.is_full() && inflight.session.queue().empty();
  if (sample_window_ended || must_make_room) inflight.session.settle_pairing();
  if (!has_seen_reply_ && inflight.session.is_reply_overdue(now)) context_.sink.on_missing_reply(state_.peer);
  if (!inflight.replies.is_idle())
    inflight.session.on_long_reply(inflight.replies.reply(), inflight.reply_began);
  inflight.session.on_tick(now);
  report_if_new();
  context_.pool.account(inflight);
  release_inflight_if_idle();
}

void Connection::finish() {
  if (inflight_ != nullptr) {
    settle_requests(Cutoff::kClientStopped);
    if (!has_seen_reply_ && inflight_->session.is_reply_overdue(INT64_MAX))
      context_.sink.on_missing_reply(state_.peer);
    if (inflight_->replies.is_idle()) inflight_->session.on_close();
    if (inflight_->replies.truncate()) finish_reply(last_seen_);
    lose_framing();
  }
  state_.framing = Framing::kLost;
  lose_replies();
  release_inflight_if_idle();
}

[[gnu::noinline]] void Connection::acquire_inflight(Nanos now) {
  using enum PairingValidator::Start;
  inflight_ = &context_.pool.acquire(*this);
  inflight_->session.bind(state_);
  if (state_.pairing == Pairing::kTrusted) return;
  const bool was_idle = now - last_seen_ >= PairingValidator::kIdleGap && !context_.is_sampled;
  const PairingValidator::Start start = state_.has_lost_messages ? kAfterLoss : kMidStream;
  inflight_->session.on_replies_lost(was_idle ? kAfterIdleGap : start);
}

// This waits for a tick or the connection's end, by when its client has given its name.
void Connection::report_if_new() {
  if (is_redis() && std::exchange(is_new_, false))
    context_.sink.on_activity(state_.peer, {.kind = Activity::Kind::kConnection});
}

[[gnu::noinline]] void Connection::release_inflight_if_idle() {
  if (inflight_ == nullptr) return;
  if (!state_.is_synced_and_paired() || context_.pool.is_full()) [[unlikely]] {
    shed_if_over_limit();
  }
  if (inflight_->session.is_idle() && inflight_->requests.is_idle() && inflight_->replies.is_idle() &&
      state_.framing != Framing::kResyncing) {
    report_if_new();
    context_.pool.release(*std::exchange(inflight_, nullptr));
  }
}

// Past its own limit, a connection decides on the events that it holds. Past the pool's, it also drops what
// is in flight.
void Connection::shed_if_over_limit() {
  InflightState& inflight = *inflight_;
  context_.pool.account(inflight);
  const bool must_drop = context_.pool.must_shed(inflight);
  if (!must_drop && inflight.session.held_bytes() <= kMaxHeldBytes) return;
  settle_requests(Cutoff::kOutOfMemory);
  inflight.session.settle_pairing();
  if (!must_drop) return;
  if (!inflight.requests.is_idle()) {
    report_lost_write();
    lose_framing();
  }
  lose_replies();
}

}  // namespace keyheat
