// The protocol: which request a reply answers, and what each changes in the connection.
#include "parser/session.h"

#include "core/own_traffic.h"

namespace keyheat {
namespace {

// Whether the request shows that its connection is a replica's, or a fleet member's to its store.
bool is_no_load(RequestQueue& queue, const Request& request) {
  return request.act == Request::Act::kAcknowledge ||
         (request.act == Request::Act::kSetName && request.keys > 0 &&
          queue.name(queue.keys(request)[0]) == kFleetClientName);
}

bool may_have_lost_written_key(const Request& request) {
  const Command& command = *request.command;
  return request.has(Request::kIncomplete) && !(command.has_one_key && request.keys == 1) &&
         std::ranges::count(command.specs, Op::kWrite, &KeySpec::op) > 0;
}

}  // namespace

void Session::on_request(Request& request) {
  if (request.act != Request::Act::kNone) [[unlikely]] {
    state_->replicates = state_->replicates || is_no_load(queue_, request);
    if (state_->replicates) return;
  }
  request_sink(request).on_command(state_->peer, request.time, request.command->id, request.bytes);
  request.silent = !takes_reply(request);
  request.sure = state_->paired && state_->confirmed;
  queue_.close();
  if (may_have_lost_written_key(request)) report_lost_write();
  if (!request.sure) [[unlikely]] {
    tell_request(request);
    if (!request.silent) trial_.on_request(request.time);
  }
  if (request.silent) [[unlikely]] {
    pop_silent();
  }
  if (queue_.size() > kMaxUnanswered) shed();
  // What follows is a snapshot and a stream of writes.
  if (request.command->role == Role::kSync) state_->replicates = true;
}

void Session::on_unfinished_request(Request& request) {
  request.options |= Request::kIncomplete;
  request.shared_bytes = request.bytes;
  for (RequestKey& key : queue_.keys(request)) key.own_bytes = 0;
  request_sink(request).on_command(state_->peer, request.time, request.command->id, request.bytes);
  tell_unanswered(request);
  if (state_->confirmed) ++health_[Stat::kUnpairedCommands];
}

bool Session::takes_reply(const Request& request) {
  const bool skipped = std::exchange(state_->skips_reply, false);
  if (request.act == Request::Act::kReplyOn || request.command->role == Role::kReset) [[unlikely]] {
    state_->replies_off = false;
    return true;
  }
  if (request.act == Request::Act::kReplyOff) state_->replies_off = true;
  if (request.act == Request::Act::kReplySkip) state_->skips_reply = true;
  return !skipped && !state_->replies_off && !state_->skips_reply;
}

[[gnu::noinline]] void Session::finish_silent() {
  const Role role = queue_.front().command->role;
  if (role == Role::kExec || role >= Role::kFlushDb) report_lost_write();
  tell_unanswered(queue_.front());
  apply(queue_, queue_.front());
  queue_.pop();
}

uint32_t Session::parts_due(uint32_t received) const {
  if (!awaits_reply(received) || mget_.open || passed_over_ > 0 || state_->subscribed) return 0;
  const Request& request = exec_.open ? transaction_.front() : queue_.front();
  if (request.command->role == Role::kMget && !request.has(Request::kIncomplete)) return request.keys;
  return request.command->role == Role::kExec && !exec_.open ? static_cast<uint32_t>(transaction_.size()) : 0;
}

bool Session::is_out_of_band(const Reply& reply) {
  const Role awaited = queue_.empty() ? Role::kMonitor : queue_.front().command->role;
  if (reply.word == Reply::Word::kMonitorLine) return true;
  // In RESP2 a message is an array like any other. It can be a reply only on a connection that is not
  // subscribed.
  const bool could_be_data = reply.kind == kAggregateReply && !state_->subscribed &&
                             awaited != Role::kMonitor && awaited != Role::kSubscription &&
                             awaited != Role::kPing && awaited != Role::kReset;
  if (reply.word == Reply::Word::kOther || reply.word == Reply::Word::kQueued ||
      reply.word == Reply::Word::kTypeNone || could_be_data) {
    return reply.kind == kPushReply;
  }
  if (reply.word == Reply::Word::kMessage) return true;
  if (reply.kind == kAggregateReply) state_->subscribed = reply.number > 0;
  // A subscription is answered by its first confirmation.
  return awaited != Role::kSubscription;
}

const Request* Session::on_reply(const Reply& reply, const Arrival& arrival) {
  if (mget_.open || exec_.open) [[unlikely]] {
    if (reply.kind != kPushReply) on_part(reply, arrival);
    return nullptr;
  }
  if ((reply.word != Reply::Word::kOther || reply.kind == kPushReply) && is_out_of_band(reply))
    return nullptr;
  if (passed_over_ > 0) [[unlikely]] {
    --passed_over_;
    return nullptr;
  }
  if (!awaits_reply(arrival.received)) [[unlikely]] {
    // On trial, this answers a request from before it, and those that are queued may well be next.
    if (!queue_.empty() && queue_.front().sure) drop_unanswered();
    state_->replies_off = false;  // CLIENT REPLY ON was not seen.
    doubt(Trial::Start::kAfterLoss);
    return nullptr;
  }
  const Request& request = queue_.front();
  const bool queued = reply.word == Reply::Word::kQueued;
  if ((request.command->replies & reply.kind) == 0 && !queued) [[unlikely]] {
    lose_replies(Trial::Start::kAfterLoss);
    return nullptr;
  }
  if (!request.sure) trial_.on_pair(request.command->replies);
  if (reply.opened) [[unlikely]] {
    (request.command->role == Role::kExec ? exec_ : mget_) = {reply.bytes, static_cast<uint32_t>(reply.bytes),
                                                              0, true};
  } else if (queued) [[unlikely]] {
    on_queued(reply, arrival);
  } else {
    tell_keys(queue_, request, reply, arrival);
    finish_front(reply, arrival);
  }
  return &request;
}

void Session::on_queued(const Reply& reply, const Arrival& arrival) {
  const Request& request = queue_.front();
  // As an error, it proves nothing.
  tell_keys(queue_, request, {.bytes = reply.bytes, .kind = kErrorReply, .word = reply.word}, arrival);
  if (transaction_.size() < kMaxUnanswered) transaction_.append(queue_, request);
  answer(request, reply, arrival, true);
  queue_.pop();
  pop_silent();
}

void Session::on_part(const Reply& reply, const Arrival& arrival) {
  RequestQueue& queue = exec_.open ? transaction_ : queue_;
  const Request& request = queue.front();
  if (reply.opened) {
    mget_ = {reply.bytes, static_cast<uint32_t>(reply.bytes), 0, true};
    return;
  }
  if ((reply.kind & (mget_.open ? kBulkReply | kNilReply | kErrorReply : request.command->replies)) == 0) {
    return lose_replies(Trial::Start::kAfterLoss);
  }
  if (!mget_.open) {
    tell_keys(queue, request, reply, arrival);
    return finish_executed(reply, arrival);
  }
  const uint32_t index = mget_.done++;
  mget_.bytes += reply.bytes;
  tell_key(queue, request, index, reply, reply.bytes + share_of(mget_.header_bytes, request.keys, index),
           arrival);
  if (mget_.done < request.keys) return;
  mget_.open = false;
  const Reply whole{.bytes = mget_.bytes, .kind = kAggregateReply};
  exec_.open ? finish_executed(whole, arrival) : finish_front(whole, arrival);
}

void Session::finish_executed(const Reply& reply, const Arrival& arrival) {
  const Request& request = transaction_.front();
  exec_.bytes += reply.bytes;
  const Role role = request.command->role;
  if (reply.kind == kErrorReply || role >= Role::kFlushDb) {
    answer(request, {.kind = reply.kind, .error = reply.error}, arrival, false);
  }
  if (reply.kind != kErrorReply) apply(transaction_, request);
  transaction_.pop();
  if (!transaction_.empty()) return;
  exec_.open = false;
  finish_front({.bytes = exec_.bytes, .kind = kAggregateReply}, arrival);
}

void Session::finish_front(const Reply& reply, const Arrival& arrival) {
  const Request& request = queue_.front();
  answer(request, reply, arrival, !request.command->blocks);
  if (request.command->role >= Role::kSelect) [[unlikely]] {
    // An EXEC reply that could not be split ran commands that were not seen.
    if (request.command->role == Role::kExec && reply.elements > 0) report_lost_write();
    if (reply.kind != kErrorReply || request.command->role == Role::kExec) apply(queue_, request);
  }
  queue_.pop();
  pop_silent();
}

void Session::answer(const Request& request, const Reply& reply, const Arrival& arrival, bool timed) {
  Answer answer{.time = arrival.ended,
                .latency = timed ? std::max<Nanos>(arrival.began - request.time, 0) : Answer::kUntimed,
                .bytes = reply.bytes,
                .command = request.command->id,
                .database = state_->database,
                .error = reply.kind == kErrorReply ? std::max<ErrorClass>(reply.error, 1) : ErrorClass{0}};
  if (request.command->role >= Role::kFlushDb && reply.kind == kStatusReply &&
      reply.word != Reply::Word::kQueued) {
    answer.flush = request.command->role == Role::kFlushAll ? Answer::Flush::kAll : Answer::Flush::kDatabase;
    if (request.command->role == Role::kSwapDb) answer.database = kNoDatabase;
  }
  if (!queue_.front().sure && (answer.flush != Answer::Flush::kNone)) holds_write_ = true;
  reply_sink().on_answer(state_->peer, answer);
}

void Session::apply(RequestQueue& queue, const Request& request) {
  Peer& peer = state_->peer;
  switch (request.command->role) {
    case Role::kSelect:
      state_->database = request.start >= 0 && request.start < kNoDatabase
                             ? static_cast<Database>(request.start)
                             : kUnknownDatabase;
      break;
    case Role::kReset:
      state_->database = 0;
      state_->subscribed = false;
      if (peer.info) peer.info->name.clear();
      peer.cursor = {};
      [[fallthrough]];
    case Role::kMulti:
    case Role::kExec:
    case Role::kDiscard:
      if (!exec_.open) transaction_.pop_all();
      break;
    case Role::kHello:
    case Role::kClient:
      if (request.keys == 0) break;
      if (!peer.info) peer.info = std::make_unique<ClientInfo>();
      (request.act == Request::Act::kSetName ? peer.info->name : peer.info->library) =
          queue.name(queue.keys(request)[0]);
      peer.cursor = {};
      break;
    default:
      break;
  }
}

}  // namespace keyheat
