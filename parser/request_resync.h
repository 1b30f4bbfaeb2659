// Gathers evidence that what is read as requests, after a late join or a hole, is not the inside of a value.
//
// A server never answers in the middle of a request. So each "turn", a request that starts just after new
// replies were acknowledged, supports the framing. For a short time the replies may still be those of
// earlier, unseen requests, so early turns count for less.
#pragma once

#include <utility>

#include "capture/tcp_order.h"
#include "parser/request_queue.h"

namespace keyheat {

class RequestResync {
 public:
  RequestResync() = default;
  // The first request was found in `chunk`.
  RequestResync(const Chunk& chunk, bool at_chunk_start, bool is_inline)
      : started_at_(chunk.time),
        last_chunk_at_(chunk.time),
        ack_(chunk.ack),
        at_chunk_start_(at_chunk_start),
        is_inline_(is_inline) {}

  // A new acknowledgement shows that the server replied, even in a capture of one direction.
  void on_request_chunk(const Chunk& chunk, bool between_requests) {
    last_chunk_at_ = chunk.time;
    last_request_answered_ = false;
    if (std::exchange(ack_, chunk.ack) == chunk.ack) return;
    starts_turn_ = starts_turn_ || between_requests;
    replies_inside_request_ += between_requests ? 0 : 1;
    late_replies_ += is_late(chunk.time) ? 1 : 0;
  }

  // Returns false if no client would have sent this request here, which refutes the framing.
  bool on_request(const Request& request) {
    const bool must_be_known = is_inline_ || requests_ == 0;
    if (request.is_inline != is_inline_ || (must_be_known && !request.command->is_known())) return false;
    if (std::exchange(starts_turn_, false) && requests_ > 0)
      turns_ += is_late(request.time) ? kEnoughTurns : 1;
    ++requests_;
    replies_inside_request_ = 0;
    return true;
  }

  void on_reply_chunk(const Chunk& chunk, bool between_requests) {
    if (between_requests && chunk.unacknowledged == 0 && requests_ > 0) last_request_answered_ = true;
  }

  // A client that always has a request half sent makes no turns, so many late replies are accepted instead.
  bool is_proven() const {
    return turns_ >= kEnoughTurns || (late_replies_ >= kManyReplies && requests_ > kManyReplies);
  }
  // The server keeps answering during one "request", so a false length is swallowing real ones.
  bool is_refuted() const { return replies_inside_request_ >= kManyReplies && turns_ == 0; }
  // Whether the client has been silent for so long that waiting will bring no more evidence.
  bool has_timed_out(Nanos now) const {
    return now - last_chunk_at_ >= (last_request_answered_ && !is_inline_ ? kLateAfter : kUnansweredTimeout);
  }

  // Weaker evidence, strongest first, for when a decision cannot wait.
  bool was_answered() const { return last_request_answered_ || turns_ > 0; }
  bool saw_replies() const { return turns_ > 0 || late_replies_ > 0; }
  bool fills_its_chunks(bool between_requests) const {
    return between_requests && at_chunk_start_ && requests_ > 0;
  }

 private:
  // By then, requests from before the resync have been answered.
  static constexpr Nanos kLateAfter = 50 * kMillisecond;
  // A primary's stream of writes also looks like unanswered requests, but its replica speaks once a second.
  static constexpr Nanos kUnansweredTimeout = 1500 * kMillisecond;
  static constexpr uint32_t kEnoughTurns = 8;
  static constexpr uint32_t kManyReplies = 16;

  bool is_late(Nanos time) const { return time - started_at_ >= kLateAfter; }

  Nanos started_at_ = 0;
  Nanos last_chunk_at_ = 0;
  uint32_t ack_ = 0;
  uint32_t requests_ = 0;
  uint32_t turns_ = 0;
  uint32_t late_replies_ = 0;
  uint32_t replies_inside_request_ = 0;
  bool at_chunk_start_ = false;
  bool is_inline_ = false;
  bool starts_turn_ = false;
  bool last_request_answered_ = false;
};

}  // namespace keyheat
