// Pairs replies with requests, follows the protocol's modes, and emits what each pair proves. It owns the
// Pairing state.
#pragma once

#include "core/health.h"
#include "parser/connection_state.h"
#include "parser/held_events.h"
#include "parser/pairing_validator.h"
#include "parser/request_heads.h"
#include "parser/script_names.h"
#include "parser/size_inference.h"

namespace keyheat {

constexpr uint16_t whole_seconds(Nanos duration) {
  return duration <= kSecond ? 1 : static_cast<uint16_t>(std::min<Nanos>(duration / kSecond + 1, UINT16_MAX));
}

// When a reply came.
struct Arrival {
  Nanos began = 0;
  Nanos ended = 0;
  uint32_t received =
      0;  // How much of the request stream the server had by then, by its TCP acknowledgement.
};

// What the sessions of one worker share, mostly for the fast path.
struct FastPathBuffers {
  static constexpr size_t kMaxCommands = 32;

  RequestHeads heads;
  std::array<SentCommand, kMaxCommands> sent;
  std::array<Access, kMaxCommands> accesses;
  ScriptNames scripts;
};

class RequestBuilder;

// A connection has one only while it has something in flight. The events of a request are held back until the
// framing is synced, and those of its reply until the pairing is trusted. They are then emitted or discarded.
class Session {
 public:
  static constexpr size_t kMaxUnanswered = 1 << 16;

  Session(EventSink& sink, Health& health, FastPathBuffers& buffers)
      : sink_(sink), health_(health), buffers_(buffers) {}

  void bind(ConnectionState& state) { state_ = &state; }
  RequestQueue& queue() { return queue_; }

  // `request` is the queue's open one.
  void on_request(Request& request);
  void on_unfinished_request(Request& request);

  // The fast path. Each starts at a message boundary, reads the messages that it can, and returns where it
  // stopped. `end_position` is the position of `end` in the request stream.
  const char* read_requests_fast(const char* at, const char* end, Nanos time, uint32_t end_position,
                                 RequestBuilder& builder);
  const char* read_replies_fast(const char* at, const char* end, const Arrival& arrival);

  // How the next reply must be read, so that each key gets its own part.
  ExpectedReply expected_reply(uint32_t received) const;
  // Whether the next reply, which starts with these bytes, accepts a request to replicate or migrate.
  bool accepts_replica(std::string_view start, uint32_t received) const;
  // Takes the reply that `reader` has just read. Returns the request that it answers, if any.
  const Request* on_reply(const ReplyReader& reader, const Arrival& arrival);
  // Call when a chunk ends exactly at the end of a reply.
  void on_reply_boundary(const Arrival& arrival);
  void on_tick(Nanos now);
  // The reply that began then is still being read, and its time should not wait for its end.
  void on_long_reply(const Reply& so_far, Nanos began);

  // Changes of the framing.
  void on_requests_accepted();
  // Returns the bytes of the requests that it discards.
  uint64_t on_requests_rejected(PairingValidator::Start start);
  void on_requests_lost(PairingValidator::Start start);
  void on_replies_lost(PairingValidator::Start start);
  // Decides on the replies that are held back, with the evidence at hand.
  void settle_pairing();
  // The connection has ended between replies.
  void on_close();

  bool is_reply_overdue(Nanos now) const {
    return state_->is_synced() && !queue_.empty() && !queue_.front().command->blocks &&
           now - queue_.front().time >= kSecond;
  }
  bool holds_requests() const { return !held_requests_.empty(); }
  bool is_idle() const {
    return queue_.empty() && transaction_.empty() && replies_to_skip_ == 0 && held_requests_.empty() &&
           held_replies_.empty();
  }
  size_t held_bytes() const { return held_requests_.memory_bytes() + held_replies_.memory_bytes(); }
  size_t memory_bytes() const { return queue_.memory_bytes() + transaction_.memory_bytes() + held_bytes(); }

 private:
  // The reply to an MGET or an EXEC, whose elements are read one at a time.
  struct OpenArray {
    uint64_t bytes = 0;  // So far.
    uint32_t header_bytes = 0;
    uint32_t elements_read = 0;
    bool is_open = false;
  };

  // The part of `bytes` for one of `keys`, such that the parts add up.
  static uint64_t share_of(uint64_t bytes, size_t keys, size_t index) {
    return keys == 1 ? bytes : bytes / keys + (index < bytes % keys ? 1 : 0);
  }

  // Whether the request is known to be one, and not the inside of a value.
  bool is_accepted(const Request& request) const { return request.is_trusted || state_->is_synced(); }
  bool front_is_trusted() const { return !queue_.empty() && queue_.front().is_trusted; }
  EventSink& request_sink(const Request& request) { return is_accepted(request) ? sink_ : held_requests_; }
  bool awaits_reply(uint32_t received) const { return !queue_.empty() && queue_.front().is_within(received); }

  // In session.cc: the protocol.
  void emit_command(const Request& request);
  bool gets_reply(const Request& request);
  bool is_out_of_band(const Reply& reply);
  void emit_push(const ReplyReader& reader);
  void on_element(const ReplyReader& reader, const Arrival& arrival);
  void on_queued(const Reply& reply, const Arrival& arrival);
  void finish_front(const Reply& reply, const Arrival& arrival);
  void finish_executed(const Reply& reply, const Arrival& arrival);
  void emit_answer(const Request& request, const Reply& reply, const Arrival& arrival, bool is_timed);
  void apply_to_connection(RequestQueue& queue, const Request& request);
  void apply_user(const Request& request);
  void pop_silent_requests() {
    while (!queue_.empty() && queue_.front().is_silent) finish_silent();
  }
  void finish_silent();

  // In session_keys.cc: each key's events.
  Access access_of(RequestQueue& queue, const Request& request, size_t index, Nanos time);
  void emit_accesses_early(const Request& request);
  void emit_unanswered(const Request& request);
  void emit_publish(RequestQueue& queue, const Request& request, int64_t receivers, EventSink& sink);
  void emit_key(RequestQueue& queue, const Request& request, size_t index, const Reply& reply, uint64_t bytes,
                const Arrival& arrival);
  void emit_keys(RequestQueue& queue, const Request& request, const Reply& reply,
                 std::span<const NamedPart> parts, const Arrival& arrival);

  // In session_calls.cc: the times of each call.
  void emit_calls(const Reply& reply, Nanos began);
  void emit_call(RequestQueue& queue, const Request& request, Call call);

  // In session_pairing.cc: every change of Pairing.
  void apply_verdict(Nanos now);
  void trust();
  void distrust(PairingValidator::Start start);
  void drop_unanswered(bool may_have_run = true);
  void drop_transaction();
  void shed_unanswered();
  void report_lost_write();

  EventSink& sink_;
  Health& health_;
  FastPathBuffers& buffers_;
  ConnectionState* state_ = nullptr;
  RequestQueue queue_;
  size_t replies_to_skip_ = 0;  // Of requests that were shed.
  OpenArray mget_;
  OpenArray exec_;
  RequestQueue transaction_;  // The commands queued since MULTI.
  HeldEvents held_requests_;
  HeldEvents held_replies_;
  bool holds_write_reply_ = false;
  // What is counted and reported only if the held requests are accepted.
  size_t held_unpaired_ = 0;
  bool held_lost_write_ = false;
  PairingValidator validator_;
};

}  // namespace keyheat
