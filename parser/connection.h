// One connection's two byte streams: finds which end is the server and where messages start, and feeds the
// messages to a Session. It owns the Protocol and Framing states.
#pragma once

#include "parser/decoder_context.h"

namespace keyheat {

class Connection final : public StreamReader {
 public:
  Connection(DecoderContext& context, uint64_t flow, const Route& route);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() override = default;

  // Call one of these two before any bytes.
  void start_at_first_byte();
  void start_mid_stream(Nanos silent_since) { last_seen_ = silent_since; }
  // From a handshake. `client_end` is an index into Route::ends.
  void set_client_end(uint8_t client_end);
  Route route() const;

  void on_chunk(const Chunk& chunk) override;
  void on_hole(const Hole& hole) override;
  // Only for a connection that has in-flight state.
  void on_tick(Nanos now);
  // The connection or the capture has ended.
  void finish();
  // Stops decoding it for good.
  void ignore();
  // Takes the client's program from the first route that names one.
  void set_program(const Route& route);

  InflightState* inflight() const { return inflight_; }
  const ServerId& server() const { return state_.peer.server; }
  bool is_client_end(uint8_t end) const { return end != server_end_; }
  bool is_redis() const { return state_.protocol == Protocol::kRedis; }
  bool is_port_watched() const { return context_.ports.allows(server().endpoint.port); }

 private:
  // How it is known which end is the server.
  enum class Direction : uint8_t { kByPorts, kAgainstPorts, kCertain };
  enum class LastRequest : uint8_t { kNoneOrInline, kArray, kReplicaAck };
  // Why no more evidence will come for requests that are held back.
  enum class Cutoff : uint8_t { kClientStopped, kBytesLost, kOutOfMemory };

  // In connection.cc: reading messages and holes, and managing the in-flight state.
  void read_requests(const Chunk& chunk);
  const char* read_request(const char* start, const char* end, Nanos time);
  void finish_request(Nanos time, uint32_t stream_position);
  void read_replies(const Chunk& chunk);
  bool read_reply(const Chunk& chunk, const char*& at, Arrival arrival);
  void finish_reply(Nanos time);
  void on_request_hole(const Hole& hole);
  void on_reply_hole(const Hole& hole);
  void count_hole(const Hole& hole, bool inside_value, bool may_be_redis);
  void need_inflight(Nanos now) {
    if (inflight_ == nullptr) [[unlikely]] {
      acquire_inflight(now);
    }
  }
  void acquire_inflight(Nanos now);
  void report_if_new();
  void release_inflight_if_idle();
  void shed_if_over_limit();

  // In connection_sync.cc: the direction, and every change of Protocol and Framing.
  void check_direction(const Chunk& chunk);
  void swap_ends();
  void skip_proxy_header(const Chunk& chunk, const char*& at);
  bool find_request(const Chunk& chunk, const char*& at);
  void validate_chunk(const Chunk& chunk, std::string_view bytes);
  bool validate_request(const Request& request);
  void validate_reply(const Request& request, const Reply& reply);
  void settle_requests(Cutoff cutoff);
  bool boundaries_are_plausible(Cutoff cutoff) const;
  bool redis_is_plausible() const;
  void accept_requests();
  void reject_requests(bool is_foreign = false);
  void on_protocol_error();
  void on_foreign_protocol();
  void lose_framing();
  void lose_replies();
  bool is_replication_stream(const Chunk& chunk) const;
  void report_lost_write();
  void count_skipped(size_t bytes, const Chunk& chunk);

  PairingValidator::Start validation_after_loss() const {
    return context_.is_sampled ? PairingValidator::Start::kMidStream : PairingValidator::Start::kAfterLoss;
  }

  DecoderContext& context_;
  InflightState* inflight_ = nullptr;
  uint32_t request_position_ = 0;  // How many bytes the client has sent, modulo 2^32.
  uint8_t server_end_ = 1;         // An index into Route::ends.
  Direction direction_;
  LastRequest last_request_ = LastRequest::kNoneOrInline;
  bool has_seen_reply_ = false;
  Nanos last_seen_ = 0;
  ConnectionState state_;
  bool has_protocol_error_ = false;  // Since requests were last accepted.
  bool is_new_ = false;              // It was seen from its first byte, and that has not been reported.
  uint8_t searches_left_ = 64;       // Chunks to search throughout, where nothing suggests Redis.
  Endpoint client_end_;              // As on the wire. A PROXY header changes only the peer's address.
  uint64_t flow_;
};

}  // namespace keyheat
