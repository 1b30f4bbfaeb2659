// Reading requests, replies and holes.
#include "parser/conversation.h"

#include "parser/openings.h"

namespace keyheat {
namespace {

constexpr size_t kMaxHeldBytes = 8 << 20;
constexpr size_t kSmallAreaBytes = 16 << 10;
constexpr size_t kShortRequestBytes = 512;

}  // namespace

void Conversation::on_chunk(const Chunk& chunk) {
  if (state_.replicates) [[unlikely]] {
    return;
  }
  if (!oriented_) [[unlikely]] {
    reconsider_ends(chunk);
    if (state_.replicates) return tidy();
  }
  if (chunk.from == server_end_) {
    read_replies(chunk);
  } else {
    read_requests(chunk);
  }
  last_time_ = chunk.time;
  // While work areas are plenty, a busy connection keeps its own until the tick.
  if (state_.paired && state_.confirmed && !state_.replicates && space_.is_roomy()) [[likely]] {
    return;
  }
  tidy();
  if (state_.replicates) space_.hints.ignore(flow_);
}

[[gnu::noinline]] void Conversation::borrow_work() {
  work_ = &space_.lend(*this);
  work_->session.bind(state_);
  if (!state_.paired)
    work_->session.lose_replies(after_silence_ ? Trial::Start::kAfterSilence : Trial::Start::kLate);
}

void Conversation::read_requests(const Chunk& chunk) {
  const char* at = chunk.bytes.begin();
  const char* const end = chunk.bytes.end();
  request_bytes_ += static_cast<uint32_t>(chunk.bytes.size());
  if (!state_.confirmed) [[unlikely]] {
    weigh_chunk(chunk);
  }
  while (at < end && !state_.replicates) {
    if (framing_ == Framing::kLost && !seek_request(chunk, at)) break;
    need_work();
    Work& work = *work_;
    // The next reply may be this request's, which the pairing's trial will tell.
    replies_framed_ = true;
    const char* const start = at;
    if (work.requests.is_idle() && sends_arrays_) [[likely]] {
      at = work.session.read_usual_requests(at, end, chunk.time, request_bytes_, work.builder);
    }
    if (at == start) [[unlikely]] {
      at = read_request(at, end, chunk.time);
    }
  }
  // What one short request adds can wait for the tick.
  if (work_ != nullptr && (chunk.bytes.size() > kShortRequestBytes || !work_->requests.is_idle() ||
                           work_->session.queue().size() > 1))
    space_.account(*work_);
}

[[gnu::noinline]] const char* Conversation::read_request(const char* start, const char* end, Nanos time) {
  Work& work = *work_;
  if (work.requests.is_idle()) work.request_began = time;
  const char* at = start;
  switch (work.requests.read(at, end, work.builder)) {
    case RequestReader::Result::kRequest:
      if (!finish_request(time, request_bytes_ - static_cast<uint32_t>(end - at))) on_bad_request(false);
      break;
    case RequestReader::Result::kMore:
      break;
    case RequestReader::Result::kBlank:
      // It may be the line end of a value that was taken for requests.
      if (framing_ == Framing::kPresumed) on_bad_request(false);
      work.requests.clear();
      break;
    case RequestReader::Result::kError:
      on_bad_request(false);
      return std::max(at, start + 1);
    case RequestReader::Result::kHttp:
      on_bad_request(true);
      return end;
  }
  return at;
}

bool Conversation::finish_request(Nanos time, uint32_t end) {
  Work& work = *work_;
  Request& request = *work.builder.request();
  request.time = time;
  request.seconds = whole_seconds(time - work.request_began);
  request.bytes = work.requests.take_bytes();
  request.shared_bytes += request.bytes;
  request.end = end;
  work.builder.clear();
  if (!state_.confirmed && !weigh(request)) return false;
  sends_arrays_ = !request.is_inline;
  work.session.on_request(request);
  return true;
}

void Conversation::read_replies(const Chunk& chunk) {
  if (framing_ == Framing::kPresumed) [[unlikely]] {
    work_->chain.on_reply_chunk(chunk, work_->requests.is_idle());
  }
  if (!replies_framed_) [[unlikely]] {
    after_silence_ = false;
    return pass_over(chunk.bytes.size(), chunk);
  }
  need_work();
  Work& work = *work_;
  const char* at = chunk.bytes.begin();
  const char* const end = chunk.bytes.end();
  const Arrival arrival{.ended = chunk.time, .received = request_bytes_ - chunk.unacknowledged};
  while (at < end) {
    const char* const start = at;
    if (work.replies.is_idle()) [[likely]] {
      at = work.session.read_usual_replies(at, end, arrival);
    }
    if (at == start && !read_reply(chunk, at, arrival)) [[unlikely]] {
      return;
    }
  }
  if (!state_.paired && work.replies.is_idle()) [[unlikely]] {
    work.session.on_pause(arrival);
  }
}

// Returns whether the framing holds.
[[gnu::noinline]] bool Conversation::read_reply(const Chunk& chunk, const char*& at, Arrival arrival) {
  Work& work = *work_;
  const char* const end = chunk.bytes.end();
  if (work.replies.is_idle()) work.reply_began = chunk.time;
  const Read read = work.replies.read(
      at, end,
      (*at == '$' || *at == '+') && work.replies.is_idle() ? 0 : work.session.parts_due(arrival.received));
  if (read == Read::kMore) return true;
  if (read == Read::kError) [[unlikely]] {
    if (state_.paired && counted_) ++space_.health[Stat::kProtocolErrors];
    lose_replies();
    // Only another protocol answers the first bytes of a connection so.
    if (!evident_) on_bad_request(true);
    pass_over(static_cast<size_t>(end - at), chunk);
    return false;
  }
  arrival.began = work.reply_began;
  const Request* request = work.session.on_reply(work.replies.reply(), arrival);
  if (!evident_ && request != nullptr) [[unlikely]] {
    weigh_reply(*request, work.replies.reply());
  }
  return true;
}

[[gnu::noinline]] void Conversation::on_hole(const Hole& hole) {
  if (state_.replicates) return;
  after_silence_ = false;
  if (hole.from == server_end_) {
    on_reply_hole(hole);
  } else {
    on_request_hole(hole);
  }
  tidy();
}

void Conversation::on_request_hole(const Hole& hole) {
  request_bytes_ += hole.bytes;
  const auto result =
      work_ != nullptr ? work_->requests.skip(hole.bytes, work_->builder) : RequestReader::Result::kError;
  const Request* request = work_ != nullptr ? work_->builder.request() : nullptr;
  const bool inside_value = result != RequestReader::Result::kError;
  if (!inside_value && framing_ == Framing::kPresumed) conclude_chain(false);
  count_hole(hole, inside_value && request != nullptr && !request->has(Request::kIncomplete));
  if (!inside_value) {
    report_lost_write();
    return lose_requests();
  }
  if (result == RequestReader::Result::kRequest && !finish_request(hole.time, request_bytes_))
    on_bad_request(false);
}

void Conversation::on_reply_hole(const Hole& hole) {
  const Read read = work_ != nullptr ? work_->replies.skip(hole.bytes) : Read::kError;
  count_hole(hole, read != Read::kError);
  if (read == Read::kError) {
    if (work_ != nullptr && framing_ == Framing::kPresumed && space_.is_sampled) conclude_chain(false);
    if (work_ != nullptr) work_->session.decide();
    lose_replies();
  } else if (read == Read::kDone) {
    const Arrival arrival{work_->reply_began, hole.time, request_bytes_};
    work_->session.on_reply(work_->replies.reply(), arrival);
    work_->session.on_pause(arrival);
  }
}

void Conversation::count_hole(const Hole& hole, bool inside_value) {
  if (hole.on_purpose && inside_value) {
    space_.health[Stat::kLeftInKernel] += hole.bytes;
    return;
  }
  // The kernel's framing is only a hint. It was wrong if the parser knew better.
  const bool knew = hole.from == server_end_ ? state_.paired : framing_ == Framing::kCertain;
  if (hole.on_purpose && knew) space_.hints.copy_whole(flow_);
  const bool is_redis = counted_ || framing_ != Framing::kLost;
  if (is_redis && !space_.is_sampled) space_.health[Stat::kGapBytes] += hole.bytes;
}

void Conversation::on_tick(Nanos now) {
  Work& work = *work_;
  if (framing_ == Framing::kPresumed &&
      (work.chain.is_over(now) || (space_.is_sampled && now - last_time_ > kTick / 2))) {
    if (work.requests.is_idle() || work.chain.was_answered() || space_.is_sampled) conclude_chain(true);
  }
  const bool waited = now - last_time_ >= 2 * kSecond;
  if (!state_.confirmed && framing_ != Framing::kPresumed && work.session.holds_requests() && waited)
    conclude_chain(true);
  // A slice of a sample has ended, or so many connections are on trial that the quiet ones must make room.
  const bool is_done = space_.is_sampled || (space_.is_full() && work.session.queue().empty());
  if (is_done && now - last_time_ > kTick / 2) work.session.decide();
  work.session.on_tick(now);
  space_.account(work);
  tidy();
}

void Conversation::finish() {
  if (work_ != nullptr && !state_.confirmed) conclude_chain(true);
  if (work_ != nullptr && work_->replies.is_idle()) work_->session.on_close();
  lose_requests();
  lose_replies();
  tidy();
}

[[gnu::noinline]] void Conversation::tidy() {
  if (work_ == nullptr) return;
  if (!state_.paired || !state_.confirmed || state_.replicates || space_.is_full()) [[unlikely]] {
    relieve();
  }
  if (work_->session.is_idle() && work_->requests.is_idle() && work_->replies.is_idle() &&
      framing_ != Framing::kPresumed) {
    space_.take_back(*std::exchange(work_, nullptr));
  }
}

// Frees what a connection holds past its own limit, or past the worker's.
void Conversation::relieve() {
  Work& work = *work_;
  space_.account(work);
  const bool crowds = space_.is_overfull() || (space_.is_full() && work.accounted_bytes > kSmallAreaBytes);
  if (!crowds && !state_.replicates && work.session.held_bytes() <= kMaxHeldBytes) return;
  if (framing_ == Framing::kPresumed && state_.replicates) {
    on_bad_request(false);
  } else if (!state_.confirmed) {
    if (framing_ == Framing::kPresumed && work.chain.drew_replies()) framing_ = Framing::kCertain;
    conclude_chain(true);
  }
  work.session.decide();
  if (!crowds && !state_.replicates) return;
  if (!work.requests.is_idle() || state_.replicates) lose_requests();
  lose_replies();
}

}  // namespace keyheat
