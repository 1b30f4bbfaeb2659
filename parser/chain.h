// The evidence that what is read as requests, after a late start or a hole, is not the inside of a value.
//
// A server never answers in the middle of a request. It may still be answering earlier ones, but not for
// long.
#pragma once

#include <utility>

#include "capture/tcp_order.h"

namespace keyheat {

class Chain {
 public:
  Chain() = default;
  Chain(const Chunk& chunk, bool at_chunk_start, bool is_inline)
      : since_(chunk.time),
        heard_at_(chunk.time),
        ack_(chunk.ack),
        at_chunk_start_(at_chunk_start),
        is_inline_(is_inline) {}

  bool is_empty() const { return requests_ == 0; }
  bool is_inline() const { return is_inline_; }

  // A new acknowledgement shows a reply even in a capture of one direction.
  void on_request_chunk(const Chunk& chunk, bool between_requests) {
    heard_at_ = chunk.time;
    if (std::exchange(ack_, chunk.ack) != chunk.ack) {
      turn_begun_ = turn_begun_ || between_requests;
      stalls_ += between_requests ? 0 : 1;
      late_replies_ += chunk.time - since_ >= kSettled ? 1 : 0;
    }
    answered_ = false;
  }

  void on_request(Nanos time) {
    if (std::exchange(turn_begun_, false) && requests_ > 0)
      turns_ += time - since_ >= kSettled ? kEnoughTurns : 1;
    ++requests_;
    stalls_ = 0;
  }

  void on_reply_chunk(const Chunk& chunk, bool between_requests) {
    answered_ = answered_ || (between_requests && chunk.unacknowledged == 0 && requests_ > 0);
  }

  bool is_sound() const {
    return turns_ >= kEnoughTurns || (late_replies_ >= kManyReplies && requests_ > kManyReplies);
  }
  // A false length is swallowing real requests.
  bool is_stuck() const { return stalls_ >= kManyReplies && turns_ == 0; }
  // Whether the silence up to `now` is long enough to stop waiting for evidence.
  bool is_over(Nanos now) const {
    return now - heard_at_ >= (answered_ && !is_inline_ ? kSettled : kUnansweredWait);
  }
  bool was_answered() const { return answered_ || turns_ > 0; }
  bool looks_whole(bool between_requests) const {
    return between_requests && at_chunk_start_ && requests_ > 0;
  }
  bool drew_replies() const { return turns_ > 0 || late_replies_ > 0; }

 private:
  static constexpr Nanos kSettled = 50 * kMillisecond;
  static constexpr Nanos kUnansweredWait = 1500 * kMillisecond;  // Longer than a replica is ever silent.
  static constexpr uint32_t kEnoughTurns = 8;
  static constexpr uint32_t kManyReplies = 16;

  Nanos since_ = 0;
  Nanos heard_at_ = 0;
  uint32_t ack_ = 0;
  uint32_t requests_ = 0;
  uint32_t turns_ = 0;
  uint32_t late_replies_ = 0;
  uint32_t stalls_ = 0;
  bool at_chunk_start_ = false;
  bool is_inline_ = false;
  bool turn_begun_ = false;
  bool answered_ = false;
};

}  // namespace keyheat
