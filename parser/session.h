// Pairs replies with requests, follows the protocol's modes, and tells the sink what each pair proves.
#pragma once

#include "core/health.h"
#include "parser/facts.h"
#include "parser/held_events.h"
#include "parser/request_heads.h"
#include "parser/trial.h"

namespace keyheat {

// What a connection keeps while nothing is in flight.
struct SessionState {
  Peer peer;
  Database database = kUnknownDatabase;
  bool confirmed = false;  // What is read as requests is requests.
  bool paired = false;     // The next request's reply can be told.
  bool replies_off = false;
  bool skips_reply = false;
  bool subscribed = false;
  bool replicates = false;  // Or talks to a fleet's store. Neither is followed.
};

constexpr uint16_t whole_seconds(Nanos duration) {
  return duration <= kSecond ? 1 : static_cast<uint16_t>(std::min<Nanos>(duration / kSecond + 1, UINT16_MAX));
}

// When a reply came, and how much of the request stream the server had by then.
struct Arrival {
  Nanos began = 0;
  Nanos ended = 0;
  uint32_t received = 0;
};

// What the sessions of one worker share for reading the short way.
struct Scratch {
  static constexpr size_t kMaxCommands = 32;

  RequestHeads heads;
  std::array<Sent, kMaxCommands> sent;
  std::array<Access, kMaxCommands> accesses;
};

class RequestBuilder;

// Lent to a connection while it has something in flight. Events are held back while the state is not yet
// confirmed or paired, and are then released or discarded.
class Session {
 public:
  static constexpr size_t kMaxUnanswered = 1 << 16;

  Session(EventSink& sink, Health& health, Scratch& scratch)
      : sink_(sink), health_(health), scratch_(scratch) {}

  void bind(SessionState& state) { state_ = &state; }
  RequestQueue& queue() { return queue_; }

  // `request` is the queue's open one.
  void on_request(Request& request);
  void on_unfinished_request(Request& request);

  // Each reads what it can the short way, from the start of a message, and returns where it stopped.
  // `stream_end` is the place of `end` in the request stream.
  const char* read_usual_requests(const char* at, const char* end, Nanos time, uint32_t stream_end,
                                  RequestBuilder& builder);
  const char* read_usual_replies(const char* at, const char* end, const Arrival& arrival);

  // The size of an array whose elements belong to different keys, if one is due.
  uint32_t parts_due(uint32_t received) const;
  // Returns the request that it answers, if any.
  const Request* on_reply(const Reply& reply, const Arrival& arrival);
  // At the end of a chunk that ends with a reply.
  void on_pause(const Arrival& arrival);
  void on_tick(Nanos now);

  void confirm();
  // Returns the bytes of the requests that it discards.
  uint64_t refute();
  void lose_requests(Trial::Start start);
  void lose_replies(Trial::Start start);
  // Decides on what is held, with the evidence at hand.
  void decide();
  // The connection has ended between replies.
  void on_close();
  // Frees the unanswered requests; their replies will be passed over.
  void shed();

  bool holds_requests() const { return !held_requests_.empty(); }
  bool is_idle() const {
    return queue_.empty() && transaction_.empty() && passed_over_ == 0 && held_requests_.empty() &&
           held_replies_.empty();
  }
  size_t held_bytes() const { return held_requests_.memory_bytes() + held_replies_.memory_bytes(); }
  size_t memory_bytes() const { return queue_.memory_bytes() + transaction_.memory_bytes() + held_bytes(); }

 private:
  // The array that is being read part by part.
  struct Parts {
    uint64_t bytes = 0;
    uint32_t header_bytes = 0;
    uint32_t done = 0;
    bool open = false;
  };

  // The part of `bytes` for one of `keys`, such that the parts add up.
  static uint64_t share_of(uint64_t bytes, size_t keys, size_t index) {
    return keys == 1 ? bytes : bytes / keys + (index < bytes % keys ? 1 : 0);
  }

  bool is_real(const Request& request) const { return request.sure || state_->confirmed; }
  EventSink& request_sink(const Request& request) { return is_real(request) ? sink_ : held_requests_; }
  EventSink& reply_sink() { return queue_.front().sure ? sink_ : held_replies_; }
  bool awaits_reply(uint32_t received) const { return !queue_.empty() && queue_.front().is_within(received); }

  bool takes_reply(const Request& request);
  bool is_out_of_band(const Reply& reply);
  void on_part(const Reply& reply, const Arrival& arrival);
  void on_queued(const Reply& reply, const Arrival& arrival);
  void finish_front(const Reply& reply, const Arrival& arrival);
  void finish_executed(const Reply& reply, const Arrival& arrival);
  void answer(const Request& request, const Reply& reply, const Arrival& arrival, bool timed);
  void apply(RequestQueue& queue, const Request& request);
  void pop_silent() {
    while (!queue_.empty() && queue_.front().silent) finish_silent();
  }
  void finish_silent();

  Access access_of(RequestQueue& queue, const Request& request, size_t index, Nanos time);
  void tell_request(const Request& request);
  void tell_unanswered(const Request& request);
  void tell_key(RequestQueue& queue, const Request& request, size_t index, const Reply& reply, uint64_t bytes,
                const Arrival& arrival);
  void tell_keys(RequestQueue& queue, const Request& request, const Reply& reply, const Arrival& arrival);

  void trust();
  void doubt(Trial::Start start);
  void drop_unanswered(bool may_have_run = true);
  void drop_transaction();
  void report_lost_write();

  EventSink& sink_;
  Health& health_;
  Scratch& scratch_;
  SessionState* state_ = nullptr;
  RequestQueue queue_;
  size_t passed_over_ = 0;
  Parts mget_;
  Parts exec_;
  RequestQueue transaction_;
  HeldEvents held_requests_;
  HeldEvents held_replies_;
  Trial trial_;
  size_t unpaired_if_real_ = 0;
  bool holds_write_ = false;
  bool lost_write_if_real_ = false;
};

}  // namespace keyheat
