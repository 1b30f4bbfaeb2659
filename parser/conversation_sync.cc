// Which end is the server, where requests start, and whether this is Redis at all.
#include "parser/conversation.h"
#include "parser/openings.h"

namespace keyheat {
namespace {

// Lower is likelier to be a server's.
int port_rank(const Workspace& space, const ServerId& end) {
  if (!space.ports.allows(end.endpoint.port)) return space.ports.restricted ? 1 << 17 : -1;
  return space.is_familiar(end) ? -2 : end.endpoint.port;
}

}  // namespace

Conversation::Conversation(Workspace& space, uint64_t flow, const Route& route)
    : space_(space), oriented_(route.oriented), client_port_(route.ends[0].port), flow_(flow) {
  state_.peer.server = {route.ends[1], route.netns, route.cgroup};
  state_.peer.via_proxy = route.via_proxy;
  state_.peer.client = route.ends[0].address;
  if (oriented_) return;
  const int first = port_rank(space, {route.ends[0], route.netns});
  const int second = port_rank(space, state_.peer.server);
  if (first < second) swap_ends();
  oriented_ = first != second && std::min(first, second) < 0;
}

void Conversation::swap_ends() {
  std::swap(state_.peer.server.endpoint.address, state_.peer.client);
  std::swap(state_.peer.server.endpoint.port, client_port_);
  state_.peer.cursor = {};
  server_end_ ^= 1U;
}

Route Conversation::route() const {
  Route route{.netns = state_.peer.server.netns,
              .oriented = oriented_ && server_end_ == 1,
              .via_proxy = state_.peer.via_proxy,
              .cgroup = state_.peer.server.cgroup};
  route.ends[server_end_] = state_.peer.server.endpoint;
  route.ends[server_end_ ^ 1U] = {state_.peer.client, client_port_};
  return route;
}

void Conversation::set_client_end(uint8_t client_end) {
  if (client_end == server_end_) swap_ends();
  oriented_ = true;
}

void Conversation::begin(Start start) {
  after_silence_ = start == Start::kAfterSilence;
  if (start != Start::kFirstByte) return;
  framing_ = Framing::kCertain;
  replies_framed_ = state_.paired = true;
  state_.database = 0;
}

// A reply can read like a command, so the ports have the last word.
[[gnu::noinline]] void Conversation::reconsider_ends(const Chunk& chunk) {
  if (chunk.from != server_end_) return;
  if (opens_replica_ack(chunk.bytes)) {
    state_.replicates = true;
    return;
  }
  const bool may_swap = framing_ == Framing::kLost || against_ports_;
  if (!may_swap || !(opens_array_request(chunk.bytes) || opens_inline_request(chunk.bytes))) return;
  on_bad_request(false);
  lose_replies();
  swap_ends();
  against_ports_ = !against_ports_;
}

[[gnu::noinline]] bool Conversation::seek_request(const Chunk& chunk, const char*& at) {
  const std::string_view rest(at, chunk.bytes.end());
  const bool at_start = at == chunk.bytes.begin();
  size_t found = std::string_view::npos;
  bool is_inline = false;
  if (work_ != nullptr && work_->session.holds_requests()) {
    // What came before a protocol error still awaits its verdict.
  } else if (at_start && may_open_array_request(rest)) {
    found = 0;
  } else if (at_start && !sends_arrays_ && opens_inline_request(rest)) {
    found = 0;
    is_inline = true;
  } else if (counted_ || searches_left_ > 0 ||
             (space_.is_familiar(state_.peer.server) && !opens_tls_record(rest))) {
    if (searches_left_ > 0) --searches_left_;
    found = find_array_request(rest);
  }
  const size_t passed = std::min(found, rest.size());
  if (passed > 0) pass_over(passed, chunk);
  if (found == std::string_view::npos) return false;
  if (last_time_ != 0) after_silence_ = chunk.time - last_time_ >= kSecond;
  after_silence_ = after_silence_ && at_start && found == 0 && !space_.is_sampled;
  at += found;
  need_work();
  work_->chain = Chain(chunk, at == chunk.bytes.begin(), is_inline);
  framing_ = Framing::kPresumed;
  return true;
}

// Request bytes were lost or could not be decoded.
void Conversation::report_lost_write() {
  if (counted_ || (oriented_ && space_.is_familiar(state_.peer.server)))
    space_.sink.on_possible_lost_write(state_.peer);
}

[[gnu::noinline]] void Conversation::pass_over(size_t bytes, const Chunk& chunk) {
  if (counted_ && chunk.from != server_end_) report_lost_write();
  if (counted_) {
    if (!space_.is_sampled) space_.health[Stat::kUndecodedBytes] += bytes;
  } else if (opens_tls_record(chunk.bytes) && space_.ports.expects_redis(state_.peer.server.endpoint.port)) {
    if (!space_.hints.reads_tls_of(state_.peer.server)) space_.sink.on_encrypted(state_.peer, bytes);
  } else {
    ++space_.health[Stat::kOtherTcp];
  }
}

[[gnu::noinline]] void Conversation::weigh_chunk(const Chunk& chunk) {
  if (!counted_ && opens_tls_record(chunk.bytes) && (work_ == nullptr || work_->requests.is_idle()))
    on_bad_request(true);
  if (framing_ != Framing::kPresumed) return;
  work_->chain.on_request_chunk(chunk, work_->requests.is_idle());
  if (work_->chain.is_stuck()) on_bad_request(false);
}

// Returns false if the request shows that the framing is wrong.
bool Conversation::weigh(const Request& request) {
  const bool known = request.command->id != 0;
  if (framing_ == Framing::kPresumed) {
    Chain& chain = work_->chain;
    if (request.is_inline != chain.is_inline() || (!known && (request.is_inline || chain.is_empty())))
      return false;
    if (request.act == Request::Act::kAcknowledge && counted_) return false;
    chain.on_request(request.time);
    if (chain.is_sound()) framing_ = Framing::kCertain;
  }
  evident_ = evident_ || (!request.is_inline && (known || space_.is_familiar(state_.peer.server)));
  if (framing_ == Framing::kCertain && evident_) confirm();
  return true;
}

// Mail servers too answer a word with "+OK", so an unknown server must answer as only Redis would.
void Conversation::weigh_reply(const Request& request, const Reply& reply) {
  const bool telling = request.keys > 0 || request.command->role == Role::kPing || !request.is_inline;
  const bool refused = reply.kind == kErrorReply && reply.error <= 2;
  evident_ = space_.is_familiar(state_.peer.server) || (telling && !refused);
  if (evident_ && framing_ != Framing::kPresumed) confirm();
}

void Conversation::confirm() {
  if (!std::exchange(counted_, true)) space_.found(state_.peer.server);
  oriented_ = evident_ = true;
  after_error_ = false;
  work_->session.confirm();
}

// No more evidence will come for what is held. `silent` is whether the client has stopped, and was not cut
// off.
void Conversation::conclude_chain(bool silent) {
  Work& work = *work_;
  const bool unanswered_will_do = (silent || space_.is_sampled) && !after_error_ && !against_ports_;
  const bool framed = framing_ != Framing::kPresumed || work.chain.was_answered() ||
                      (unanswered_will_do && work.chain.looks_whole(work.requests.is_idle()));
  // With only its requests captured, a familiar server is taken on trust.
  const bool is_redis = evident_ || is_opening_known() ||
                        (space_.is_familiar(state_.peer.server) && work.session.holds_requests());
  if (framed && is_redis && (framing_ != Framing::kLost || work.session.holds_requests())) {
    if (framing_ == Framing::kPresumed) framing_ = Framing::kCertain;
    confirm();
  } else if (framing_ != Framing::kLost || work.session.holds_requests()) {
    framing_ = Framing::kPresumed;
    on_bad_request(false);
  }
}

// `foreign` is whether the bytes are plainly another protocol's.
void Conversation::on_bad_request(bool foreign) {
  if (foreign && !counted_) space_.hints.foreign_on(state_.peer.server.endpoint.port);
  if (counted_ || (evident_ && !foreign)) report_lost_write();
  if (framing_ == Framing::kCertain && !foreign) {
    if (counted_) ++space_.health[Stat::kProtocolErrors];
    after_error_ = true;
    return lose_requests();
  }
  if (work_ != nullptr && !state_.confirmed) {
    work_->builder.clear();
    const uint64_t discarded = work_->session.refute();
    if (counted_ && !space_.is_sampled) space_.health[Stat::kUndecodedBytes] += discarded;
    if (!counted_) state_.peer.info.reset();
    evident_ = counted_;
  }
  lose_requests();
}

// A first request needs no end to show that this is Redis.
bool Conversation::is_opening_known() const {
  const Request* request = work_ != nullptr ? work_->builder.request() : nullptr;
  return framing_ == Framing::kCertain && request != nullptr && request->command->id != 0;
}

void Conversation::lose_requests() {
  if (!state_.confirmed && is_opening_known()) confirm();
  framing_ = Framing::kLost;
  if (work_ == nullptr) {
    if (!counted_) return void(state_.paired = false);
    need_work();
  }
  Work& work = *work_;
  if (Request* request = work.builder.request()) {
    request->time = last_time_;
    request->bytes = work.requests.take_bytes();
    if (state_.confirmed) work.session.on_unfinished_request(*request);
  }
  work.builder.clear();
  work.requests.clear();
  // An inline client's first commands are proved by their replies, which may yet come.
  if (state_.confirmed || !work.session.holds_requests()) work.session.lose_requests(after_hole());
}

void Conversation::lose_replies() {
  replies_framed_ = state_.paired = false;
  if (work_ == nullptr) return;
  work_->replies.clear();
  work_->session.lose_replies(after_hole());
}

}  // namespace keyheat
