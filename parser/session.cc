// The protocol: which request a reply answers, and what each changes in the connection.
#include "parser/session.h"

namespace keyheat {
namespace {

using Start = PairingValidator::Start;

bool may_have_lost_written_key(const Request& request) {
  const Command& command = *request.command;
  return request.has(Request::kIncomplete) && !(command.has_one_key && request.keys == 1) &&
         std::ranges::count(command.specs, Op::kWrite, &KeySpec::op) > 0;
}

}  // namespace

void Session::on_request(Request& request) {
  // A name applies at once, so that the command that gives it is counted under it.
  const bool gives_name =
      request.action == Request::Action::kSetName || request.action == Request::Action::kSetLibrary;
  if (gives_name && state_->is_synced()) apply_to_connection(queue_, request);
  emit_command(request);
  // It gets no reply, unless it is refused, which would shift those that follow.
  if (request.action == Request::Action::kReplicaAck) distrust(Start::kMidStream);
  request.is_silent = !gets_reply(request);
  request.is_trusted = state_->is_synced_and_paired();
  request.is_alone = queue_.empty();
  queue_.close();
  if (may_have_lost_written_key(request)) report_lost_write();
  if (!request.is_trusted) [[unlikely]] {
    emit_accesses_early(request);
    if (!request.is_silent) validator_.on_request(request.time);
  }
  pop_silent_requests();
  if (queue_.size() > kMaxUnanswered) shed_unanswered();
}

void Session::on_unfinished_request(Request& request) {
  request.options |= Request::kIncomplete;
  request.shared_bytes = request.bytes;
  for (RequestKey& key : queue_.keys(request)) key.own_bytes = 0;
  emit_command(request);
  emit_unanswered(request);
  if (state_->is_synced()) ++health_[Stat::kUnpairedCommands];
}

void Session::emit_command(const Request& request) {
  const SentCommand sent{request.bytes, request.command->id, queue_.has_keys(request)};
  request_sink(request).on_commands(state_->peer, {&sent, 1});
}

// Follows CLIENT REPLY, which takes effect at the request itself.
bool Session::gets_reply(const Request& request) {
  using enum Request::Action;
  ReplyMode& mode = state_->reply_mode;
  const bool is_skipped = mode == ReplyMode::kSkipNext;
  const bool turns_on = request.action == kReplyOn || request.command->role == Role::kReset;
  if (is_skipped || turns_on) mode = ReplyMode::kOn;
  if (request.action == kReplyOff) mode = ReplyMode::kOff;
  if (request.action == kReplySkip && mode != ReplyMode::kOff) mode = ReplyMode::kSkipNext;
  return turns_on || (!is_skipped && mode == ReplyMode::kOn && request.action != kReplicaAck);
}

[[gnu::noinline]] void Session::finish_silent() {
  const Command& command = *queue_.front().command;
  if (command.role == Role::kExec || command.flushes()) report_lost_write();
  emit_unanswered(queue_.front());
  apply_to_connection(queue_, queue_.front());
  queue_.pop();
}

ExpectedReply Session::expected_reply(uint32_t received) const {
  if (!awaits_reply(received) || mget_.is_open || replies_to_skip_ > 0 || state_->is_subscribed) return {};
  const Request& request = exec_.is_open ? transaction_.front() : queue_.front();
  if (request.command->role == Role::kExec && !exec_.is_open)
    return {ReplyLayout::kElementPerKey, static_cast<uint32_t>(transaction_.size())};
  return request.has(Request::kIncomplete) ? ExpectedReply{}
                                           : ExpectedReply{request.reply_layout(), request.keys};
}

// A primary answers with a status or a snapshot, and sends line feeds while it prepares that.
bool Session::accepts_replica(std::string_view start, uint32_t received) const {
  if (!awaits_reply(received) || !front_is_trusted() || replies_to_skip_ > 0) return false;
  const Request& request = queue_.front();
  if (request.command->role != Role::kSync && request.action != Request::Action::kMigrateSlots) return false;
  return std::string_view("+$\n").find(start.front()) != std::string_view::npos && !start.starts_with("+Q");
}

// Whether it is a push, a pub/sub message or a line of MONITOR, which answer no request.
bool Session::is_out_of_band(const Reply& reply) {
  using enum Reply::Word;
  if (reply.word == kMonitorLine) return true;
  if (reply.word != kMessage && reply.word != kConfirmation) return reply.kind == kPushReply;
  // In RESP2 these are arrays like any other, and a list can hold the same words. Such an array is a reply
  // if the connection is not subscribed and awaits a command that a subscribed one could not send.
  const Role awaited = queue_.empty() ? Role::kProbe : queue_.front().command->role;
  const bool awaits_data = !state_->is_subscribed && awaited != Role::kSubscription &&
                           awaited != Role::kProbe && awaited != Role::kReset && awaited != Role::kMonitor;
  if (reply.kind == kAggregateReply && awaits_data) return false;
  if (reply.word == kMessage) return true;
  if (reply.kind == kAggregateReply) state_->is_subscribed = reply.number > 0;
  // A subscription is answered by its first confirmation.
  return awaited != Role::kSubscription;
}

// A list can hold the same words as a message, and then its "channel" is a value. So the name is taken only
// where the reply can be nothing else.
void Session::emit_push(const ReplyReader& reader) {
  if (!state_->is_synced()) return;
  const Reply& reply = reader.reply();
  Activity push{.kind = Activity::Kind::kPush, .bytes = reply.bytes};
  if (reply.has_channel && state_->pairing == Pairing::kTrusted &&
      (reply.kind == kPushReply || state_->is_subscribed)) {
    push.kind = Activity::Kind::kDelivery;
    push.channel = reader.channel();
  }
  sink_.on_activity(state_->peer, push);
}

const Request* Session::on_reply(const ReplyReader& reader, const Arrival& arrival) {
  const Reply& reply = reader.reply();
  if (mget_.is_open || exec_.is_open) [[unlikely]] {
    reply.kind == kPushReply ? emit_push(reader) : on_element(reader, arrival);
    return nullptr;
  }
  if (is_out_of_band(reply)) {
    emit_push(reader);
    return nullptr;
  }
  if (replies_to_skip_ > 0) [[unlikely]] {
    --replies_to_skip_;
    return nullptr;
  }
  if (!awaits_reply(arrival.received)) [[unlikely]] {
    // While validating, this answers an unseen request, and those in the queue may well be next.
    if (front_is_trusted()) drop_unanswered();
    state_->reply_mode = ReplyMode::kOn;  // CLIENT REPLY ON was not seen.
    distrust(Start::kAfterLoss);
    return nullptr;
  }
  const Request& request = queue_.front();
  const bool queued = reply.word == Reply::Word::kQueued;
  if ((request.command->replies & reply.kind) == 0 && !queued) [[unlikely]] {
    on_replies_lost(Start::kAfterLoss);
    return nullptr;
  }
  if (!request.is_trusted) validator_.on_pair(request.command->replies);
  emit_calls(reply, arrival.began);
  if (reply.is_header) [[unlikely]] {
    (request.command->role == Role::kExec ? exec_ : mget_) = {reply.bytes, static_cast<uint32_t>(reply.bytes),
                                                              0, true};
  } else if (queued) [[unlikely]] {
    on_queued(reply, arrival);
  } else {
    emit_keys(queue_, request, reply, reader.named_parts(), arrival);
    finish_front(reply, arrival);
  }
  return &request;
}

void Session::on_queued(const Reply& reply, const Arrival& arrival) {
  const Request& request = queue_.front();
  emit_keys(queue_, request, reply, {}, arrival);
  if (transaction_.size() < kMaxUnanswered) transaction_.append(queue_, request);
  emit_answer(request, reply, arrival, true);
  queue_.pop();
  pop_silent_requests();
}

// An element of an EXEC reply is the whole reply of a queued command, which may be an MGET in turn.
void Session::on_element(const ReplyReader& reader, const Arrival& arrival) {
  const Reply& reply = reader.reply();
  RequestQueue& queue = exec_.is_open ? transaction_ : queue_;
  const Request& request = queue.front();
  if (reply.is_header) {
    mget_ = {reply.bytes, static_cast<uint32_t>(reply.bytes), 0, true};
    return;
  }
  if ((reply.kind & (mget_.is_open ? kBulkReply | kNilReply | kErrorReply : request.command->replies)) == 0) {
    return on_replies_lost(Start::kAfterLoss);
  }
  if (!mget_.is_open) {
    emit_keys(queue, request, reply, reader.named_parts(), arrival);
    return finish_executed(reply, arrival);
  }
  const uint32_t index = mget_.elements_read++;
  mget_.bytes += reply.bytes;
  emit_key(queue, request, index, reply, reply.bytes + share_of(mget_.header_bytes, request.keys, index),
           arrival);
  if (mget_.elements_read < request.keys) return;
  mget_.is_open = false;
  const Reply whole{.bytes = mget_.bytes, .kind = kAggregateReply};
  exec_.is_open ? finish_executed(whole, arrival) : finish_front(whole, arrival);
}

void Session::finish_executed(const Reply& reply, const Arrival& arrival) {
  const Request& request = transaction_.front();
  exec_.bytes += reply.bytes;
  // The EXEC has the bytes and the latency. A queued command adds only its error or its flush.
  if (reply.kind == kErrorReply || request.command->flushes()) {
    emit_answer(request, {.kind = reply.kind, .error = reply.error}, arrival, false);
  }
  if (reply.kind != kErrorReply) apply_to_connection(transaction_, request);
  transaction_.pop();
  if (!transaction_.empty()) return;
  exec_.is_open = false;
  finish_front({.bytes = exec_.bytes, .kind = kAggregateReply}, arrival);
}

void Session::finish_front(const Reply& reply, const Arrival& arrival) {
  const Request& request = queue_.front();
  emit_answer(request, reply, arrival, !request.command->blocks);
  if (request.command->role >= Role::kSelect) [[unlikely]] {
    // An EXEC reply that could not be split ran commands that were not seen.
    if (request.command->role == Role::kExec && reply.elements > 0) report_lost_write();
    if (reply.kind != kErrorReply || request.command->role == Role::kExec)
      apply_to_connection(queue_, request);
    if (reply.kind != kErrorReply && request.is_trusted) apply_user(request);
  }
  queue_.pop();
  pop_silent_requests();
}

void Session::emit_answer(const Request& request, const Reply& reply, const Arrival& arrival, bool is_timed) {
  Answer answer{
      .time = arrival.ended,
      .latency = is_timed ? std::max<Nanos>(arrival.began - request.time, 0) : kUntimed,
      .bytes = reply.bytes,
      .command = request.command->id,
      .database = state_->database,
      .error = reply.kind == kErrorReply ? std::max<ErrorClass>(reply.error, kOtherError) : ErrorClass{0},
      .has_keys = (exec_.is_open ? transaction_ : queue_).has_keys(request)};
  if (request.command->flushes() && reply.kind == kStatusReply && reply.word != Reply::Word::kQueued) {
    answer.flush = request.command->role == Role::kFlushAll ? Answer::Flush::kAll : Answer::Flush::kDatabase;
  }
  if (front_is_trusted()) return sink_.on_answer(state_->peer, answer);
  holds_write_reply_ = holds_write_reply_ || answer.flush != Answer::Flush::kNone;
  held_replies_.on_answer(state_->peer, answer);
}

void Session::apply_to_connection(RequestQueue& queue, const Request& request) {
  Peer& peer = state_->peer;
  switch (request.command->role) {
    case Role::kSelect:
      state_->database = request.start >= 0 && request.start <= INT16_MAX
                             ? static_cast<Database>(request.start)
                             : kUnknownDatabase;
      break;
    case Role::kReset:
      state_->database = 0;
      state_->is_subscribed = false;
      if (peer.info) peer.info->name = peer.info->user = "";
      peer.cursor = {};
      [[fallthrough]];
    case Role::kMulti:
    case Role::kExec:
    case Role::kDiscard:
      if (!exec_.is_open) transaction_.pop_all();
      break;
    case Role::kHello:
    case Role::kClient:
      if (request.keys <= (request.has(Request::kUserFirst) ? 1 : 0)) break;
      if (!peer.info) peer.info = std::make_unique<ClientInfo>();
      (request.action == Request::Action::kSetName ? peer.info->name : peer.info->library) =
          queue.name(queue.keys(request)[request.has(Request::kUserFirst) ? 1 : 0]);
      peer.cursor = {};
      break;
    default:
      break;
  }
}

// Only once the server has accepted it: a refused one may be a password in the wrong place.
void Session::apply_user(const Request& request) {
  const bool has_user = request.has(Request::kUserFirst | Request::kUserLast);
  if (!has_user && request.command->role != Role::kAuth) return;
  const std::span<const RequestKey> names = queue_.keys(request);
  const std::string_view user =
      has_user ? queue_.name(request.has(Request::kUserFirst) ? names.front() : names.back()) : "";
  Peer& peer = state_->peer;
  if (!peer.info) peer.info = std::make_unique<ClientInfo>();
  peer.info->user = user == "default" ? "" : user;
  peer.cursor = {};
}

}  // namespace keyheat
