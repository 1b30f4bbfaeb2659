// One connection's two byte streams: finds which end is the server and where messages start, then feeds a
// Session.
#pragma once

#include "parser/workspace.h"

namespace keyheat {

class Conversation final : public StreamReader {
 public:
  enum class Start : uint8_t {
    kFirstByte,
    kAfterSilence,  // The connection is older than the capture, which has not heard from it for a second.
    kMidStream,
  };

  Conversation(Workspace& space, uint64_t flow, const Route& route);
  Conversation(const Conversation&) = delete;
  Conversation& operator=(const Conversation&) = delete;
  ~Conversation() override = default;

  // Before any bytes. `client_end` is known from a handshake.
  void begin(Start start);
  void set_client_end(uint8_t client_end);
  Route route() const;

  void on_chunk(const Chunk& chunk) override;
  void on_hole(const Hole& hole) override;
  // Only for those that have a work area.
  void on_tick(Nanos now);
  // Nothing more will come, or nothing that follows on from here.
  void finish();

  Work* work() const { return work_; }
  bool is_redis() const { return counted_; }
  bool is_busy() const { return work_ != nullptr; }
  bool is_watched() const { return space_.ports.allows(state_.peer.server.endpoint.port); }

 private:
  enum class Framing : uint8_t { kLost, kPresumed, kCertain };

  // Reading, in conversation.cc.
  void read_requests(const Chunk& chunk);
  const char* read_request(const char* start, const char* end, Nanos time);
  bool finish_request(Nanos time, uint32_t end);
  void read_replies(const Chunk& chunk);
  bool read_reply(const Chunk& chunk, const char*& at, Arrival arrival);
  void on_request_hole(const Hole& hole);
  void on_reply_hole(const Hole& hole);
  void count_hole(const Hole& hole, bool inside_value);
  void need_work() {
    if (work_ == nullptr) [[unlikely]] {
      borrow_work();
    }
  }
  void borrow_work();
  void tidy();
  void relieve();

  // Finding the way, in conversation_sync.cc.
  void reconsider_ends(const Chunk& chunk);
  void swap_ends();
  bool seek_request(const Chunk& chunk, const char*& at);
  void weigh_chunk(const Chunk& chunk);
  bool weigh(const Request& request);
  void weigh_reply(const Request& request, const Reply& reply);
  bool is_opening_known() const;
  void confirm();
  void conclude_chain(bool silent);
  void on_bad_request(bool foreign);
  void lose_requests();
  void lose_replies();
  void report_lost_write();
  void pass_over(size_t bytes, const Chunk& chunk);
  Trial::Start after_hole() const {
    return space_.is_sampled ? Trial::Start::kLate : Trial::Start::kAfterLoss;
  }

  Workspace& space_;
  Work* work_ = nullptr;
  uint32_t request_bytes_ = 0;  // The request stream's length, as it wraps.
  uint8_t server_end_ = 1;
  Framing framing_ = Framing::kLost;
  bool replies_framed_ = false;
  bool oriented_ = false;
  bool against_ports_ = false;  // The end with the less likely port is taken for the server.
  bool evident_ = false;        // The bytes can only be RESP.
  bool counted_ = false;        // Some request has been confirmed.
  bool sends_arrays_ = false;
  bool after_error_ = false;
  bool after_silence_ = false;
  uint8_t searches_left_ = 64;  // Chunks to search throughout, while the server is unknown.
  uint16_t client_port_ = 0;
  Nanos last_time_ = 0;
  SessionState state_;
  uint64_t flow_;
};

}  // namespace keyheat
