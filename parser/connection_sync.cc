// Which end is the server, where requests start, and whether this is Redis at all.
#include "parser/connection.h"
#include "parser/proxy_header.h"
#include "parser/signatures.h"

namespace keyheat {
namespace {

// The end with the lower rank is taken for the server. A negative rank is certain: a known server's, or a
// port that the user excluded, whose connection must then be ignored.
int port_rank(const DecoderContext& context, const ServerId& end) {
  constexpr int kAboveEveryPort = 1 << 17;
  if (!context.ports.allows(end.endpoint.port)) return context.ports.restricted ? kAboveEveryPort : -1;
  return context.is_likely_redis(end) ? -2 : end.endpoint.port;
}

}  // namespace

Connection::Connection(DecoderContext& context, uint64_t flow, const Route& route)
    : context_(context), direction_(Direction::kCertain), client_end_(route.ends[0]), flow_(flow) {
  state_.peer.server = {route.ends[1], route.netns, route.cgroup};
  state_.peer.via_proxy = route.via_proxy;
  state_.peer.client = client_end_.address;
  set_program(route);
  if (route.oriented) return;
  const int first = port_rank(context, {route.ends[0], route.netns});
  const int second = port_rank(context, server());
  if (first < second) swap_ends();
  if (first == second || std::min(first, second) >= 0) direction_ = Direction::kByPorts;
}

void Connection::set_program(const Route& route) {
  Peer& peer = state_.peer;
  if (!route.program || (peer.info && peer.info->program)) return;
  if (!peer.info) peer.info = std::make_unique<ClientInfo>();
  peer.info->program = route.program;
  peer.cursor = {};
}

void Connection::swap_ends() {
  std::swap(state_.peer.server.endpoint, client_end_);
  state_.peer.client = client_end_.address;
  state_.peer.cursor = {};
  server_end_ ^= 1U;
}

Route Connection::route() const {
  Route route{.netns = server().netns,
              .oriented = direction_ == Direction::kCertain && server_end_ == 1,
              .via_proxy = state_.peer.via_proxy,
              .cgroup = server().cgroup,
              .program = state_.peer.info ? state_.peer.info->program : nullptr};
  route.ends[server_end_] = server().endpoint;
  route.ends[server_end_ ^ 1U] = client_end_;
  return route;
}

void Connection::set_client_end(uint8_t client_end) {
  if (client_end == server_end_) swap_ends();
  direction_ = Direction::kCertain;
}

void Connection::start_at_first_byte() {
  state_.framing = Framing::kDetecting;
  state_.pairing = Pairing::kTrusted;
  state_.database = 0;
  is_new_ = true;
}

// Swaps the ends if the presumed server sends a command. A reply can read like one too, so requests that are
// being read from the end that the ports favour are not given up for it.
[[gnu::noinline]] void Connection::check_direction(const Chunk& chunk) {
  if (chunk.from != server_end_ || state_.protocol == Protocol::kIgnored) return;
  if (starts_replica_ack(chunk.bytes)) return ignore();
  const bool may_swap = state_.framing == Framing::kLost || direction_ == Direction::kAgainstPorts;
  if (!may_swap || !(starts_array_request(chunk.bytes) || starts_inline_request(chunk.bytes))) return;
  reject_requests();
  lose_replies();
  swap_ends();
  direction_ = direction_ == Direction::kByPorts ? Direction::kAgainstPorts : Direction::kByPorts;
}

[[gnu::noinline]] void Connection::skip_proxy_header(const Chunk& chunk, const char*& at) {
  const std::optional<ProxyHeader> header = read_proxy_header(chunk.bytes);
  if (!header) return;
  at += std::min(header->bytes, chunk.bytes.size());
  if (header->bytes > chunk.bytes.size()) return reject_requests();
  if (header->client) state_.peer.client = *header->client;
  // A server that does not expect the header answers it with an error, which would shift every reply.
  state_.pairing = Pairing::kValidating;
}

// Moves `at` to something that looks like the start of a request, and starts a resync there.
[[gnu::noinline]] bool Connection::find_request(const Chunk& chunk, const char*& at) {
  const std::string_view rest(at, chunk.bytes.end());
  const bool at_start = at == chunk.bytes.begin();
  const bool is_inline =
      at_start && last_request_ == LastRequest::kNoneOrInline && starts_inline_request(rest);
  size_t found = std::string_view::npos;
  if (is_inline || (at_start && may_start_array_request(rest))) {
    found = 0;
  } else if (is_redis() || searches_left_ > 0 ||
             (context_.is_likely_redis(server()) && !starts_tls_record(rest))) {
    if (searches_left_ > 0) --searches_left_;
    found = find_array_request(rest);
  }
  if (found > 0) count_skipped(std::min(found, rest.size()), chunk);
  if (found == std::string_view::npos) return false;
  at += found;
  // Bytes before it belong to a request that is in flight, so this is no idle gap.
  if (at != chunk.bytes.begin()) last_seen_ = chunk.time;
  need_inflight(chunk.time);
  inflight_->resync = RequestResync(chunk, at == chunk.bytes.begin(), is_inline);
  state_.framing = Framing::kResyncing;
  return true;
}

// `bytes` is the chunk without its PROXY header.
[[gnu::noinline]] void Connection::validate_chunk(const Chunk& chunk, std::string_view bytes) {
  const bool between_requests = inflight_ == nullptr || inflight_->requests.is_idle();
  if (!is_redis() && between_requests && starts_tls_record(bytes)) on_foreign_protocol();
  if (inflight_ == nullptr || state_.framing != Framing::kResyncing) return;
  inflight_->resync.on_request_chunk(chunk, between_requests);
  if (inflight_->resync.is_refuted()) reject_requests();
}

// Returns false if the request refutes the framing.
bool Connection::validate_request(const Request& request) {
  if (state_.framing == Framing::kResyncing) {
    if (!inflight_->resync.on_request(request)) return false;
    if (inflight_->resync.is_proven()) state_.framing = Framing::kDetecting;
  }
  if (!request.is_inline && (request.command->is_known() || context_.is_likely_redis(server())))
    state_.protocol = std::max(state_.protocol, Protocol::kResp);
  if (state_.framing == Framing::kDetecting && state_.protocol != Protocol::kUnknown) accept_requests();
  return true;
}

// Mail servers too answer a line such as AUTH with "+OK" or "-ERR", so an unknown server must answer as only
// Redis would.
void Connection::validate_reply(const Request& request, const Reply& reply) {
  const bool is_distinctive = (request.keys > 0 && request.command->role != Role::kAuth) ||
                              request.command->role == Role::kProbe || !request.is_inline;
  const bool is_plain_error = reply.kind == kErrorReply && reply.error <= kGenericError;
  if (!context_.is_likely_redis(server()) && (!is_distinctive || is_plain_error)) return;
  state_.protocol = Protocol::kResp;
  if (state_.framing == Framing::kDetecting) accept_requests();
}

// Decides on the requests that are held back, with the evidence at hand.
void Connection::settle_requests(Cutoff cutoff) {
  if (state_.framing == Framing::kLost || state_.is_synced()) return;
  if (inflight_ != nullptr && boundaries_are_plausible(cutoff) && redis_is_plausible())
    return accept_requests();
  reject_requests();
}

bool Connection::boundaries_are_plausible(Cutoff cutoff) const {
  const RequestResync& resync = inflight_->resync;
  if (state_.framing == Framing::kDetecting || resync.was_answered()) return true;
  if (cutoff == Cutoff::kOutOfMemory && resync.saw_replies()) return true;
  // The server ignores what follows a protocol error, and against the ports these may well be replies.
  if (has_protocol_error_ || direction_ == Direction::kAgainstPorts) return false;
  // The rest of a value may lie in the lost bytes. A sample is always cut, so it gets the benefit of the
  // doubt.
  if (cutoff == Cutoff::kBytesLost && !context_.is_sampled) return false;
  return resync.fills_its_chunks(inflight_->requests.is_idle());
}

bool Connection::redis_is_plausible() const {
  if (state_.protocol != Protocol::kUnknown) return true;
  const Request* unfinished = inflight_->builder.request();
  if (state_.framing == Framing::kDetecting && unfinished != nullptr && unfinished->command->is_known())
    return true;
  return context_.is_likely_redis(server()) && inflight_->session.holds_requests();
}

// Emits the requests that were held back.
void Connection::accept_requests() {
  if (!is_redis()) context_.add_server(server());
  state_.protocol = Protocol::kRedis;
  state_.framing = Framing::kSynced;
  direction_ = Direction::kCertain;
  has_protocol_error_ = false;
  inflight_->session.on_requests_accepted();
}

// Discards the requests that were held back. `is_foreign` is whether they are plainly another protocol's.
void Connection::reject_requests(bool is_foreign) {
  if (is_redis() || (state_.protocol == Protocol::kResp && !is_foreign)) report_lost_write();
  if (inflight_ != nullptr) {
    const uint64_t bytes =
        inflight_->session.on_requests_rejected(validation_after_loss()) + inflight_->requests.take_bytes();
    if (!context_.is_sampled && (is_redis() || (!is_foreign && context_.is_likely_redis(server()))))
      context_.health[Stat::kUndecodedBytes] += bytes;
    inflight_->builder.clear();
    inflight_->requests.clear();
  }
  state_.framing = Framing::kLost;
  state_.pairing = std::min(state_.pairing, Pairing::kValidating);
  state_.database = kUnknownDatabase;
  if (is_redis()) return;
  state_.protocol = Protocol::kUnknown;
  state_.peer.info.reset();
}

void Connection::on_protocol_error() {
  // The boundaries before the error were right, so only the protocol is in question.
  if (state_.framing == Framing::kDetecting) settle_requests(Cutoff::kBytesLost);
  if (!state_.is_synced()) return reject_requests();
  ++context_.health[Stat::kProtocolErrors];
  has_protocol_error_ = true;
  report_lost_write();
  lose_framing();
}

void Connection::on_foreign_protocol() {
  if (state_.is_synced()) return on_protocol_error();
  if (!is_redis()) context_.hints.foreign_on(server().endpoint.port);
  reject_requests(true);
}

// Leaves kSynced. A request that is half read still counts.
void Connection::lose_framing() {
  if (!state_.is_synced()) return;
  need_inflight(last_seen_);
  InflightState& inflight = *inflight_;
  if (Request* request = inflight.builder.request()) {
    request->time = last_seen_;
    request->bytes = inflight.requests.take_bytes();
    inflight.session.on_unfinished_request(*request);
  }
  inflight.builder.clear();
  inflight.requests.clear();
  inflight.session.on_requests_lost(validation_after_loss());
  state_.framing = Framing::kLost;
  state_.database = kUnknownDatabase;
}

void Connection::lose_replies() {
  state_.pairing = Pairing::kLost;
  state_.has_lost_messages = is_redis() && !context_.is_sampled;
  if (inflight_ == nullptr) return;
  inflight_->replies.clear();
  inflight_->session.on_replies_lost(validation_after_loss());
}

// Any client can send REPLCONF ACK, but only a primary follows it with commands that nobody asked for.
bool Connection::is_replication_stream(const Chunk& chunk) const {
  const bool expects_reply =
      inflight_ != nullptr && !(inflight_->session.queue().empty() && inflight_->replies.is_idle());
  return last_request_ == LastRequest::kReplicaAck && !expects_reply && !state_.is_subscribed &&
         starts_array_request(chunk.bytes);
}

void Connection::ignore() {
  if (inflight_ != nullptr) inflight_->session.queue().pop_all();
  state_.is_synced() ? lose_framing() : reject_requests(true);
  lose_replies();
  state_.protocol = Protocol::kIgnored;
  release_inflight_if_idle();
  context_.hints.ignore(flow_);
}

// For request bytes that were lost or could not be decoded.
void Connection::report_lost_write() {
  if (is_redis() || (direction_ == Direction::kCertain && context_.is_likely_redis(server())))
    context_.sink.on_possible_lost_write(state_.peer);
}

// For captured bytes that are in no message that the parser could follow.
[[gnu::noinline]] void Connection::count_skipped(size_t bytes, const Chunk& chunk) {
  const bool is_request = chunk.from != server_end_;
  if (is_redis() && is_request) report_lost_write();
  if (!is_redis() && starts_tls_record(chunk.bytes) && context_.ports.expects_redis(server().endpoint.port)) {
    context_.sink.on_encrypted(state_.peer, bytes);
  } else if (is_redis() || (is_request && context_.is_known(server()))) {
    if (!context_.is_sampled) context_.health[Stat::kUndecodedBytes] += bytes;
  } else {
    ++context_.health[Stat::kOtherTcp];
  }
}

}  // namespace keyheat
