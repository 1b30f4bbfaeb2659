// Attribution: each key's part of a request and of its reply.
#include "core/saturate.h"
#include "parser/session.h"

namespace keyheat {

// A key may get several events. Only the first counts the access and the request's bytes.
// NOLINTNEXTLINE(readability-make-member-function-const): it marks the key as counted.
inline Access Session::access_of(RequestQueue& queue, const Request& request, size_t index, Nanos time) {
  RequestKey& key = queue.keys(request)[index];
  Access access{.key = queue.name(key), .time = time, .command = request.command->id};
  if (request.keys > 1 && request.command->script != Command::Script::kNone) [[unlikely]] {
    access.script = buffers_.scripts.tag(request.script);
  }
  if (!std::exchange(key.is_counted, true)) {
    access.time = request.time;
    access.bytes_in = saturated(key.own_bytes + share_of(request.shared_bytes, request.keys, index));
    access.seconds = request.seconds;
    access.op = key.op;
  }
  return access;
}

// Counts the accesses of a request whose reply is late, or will be held back.
void Session::emit_accesses_early(const Request& request) {
  for (size_t index = 0; index < request.keys; ++index) {
    Access access = access_of(queue_, request, index, request.time);
    if (access.op != Op::kNone) request_sink(request).on_access(state_->peer, access);
  }
}

// For a request whose reply will never be known.
void Session::emit_unanswered(const Request& request) {
  if (request.command->role == Role::kPublish) emit_publish(queue_, request, 0, request_sink(request));
  for (size_t index = 0; index < request.keys; ++index) {
    const RequestKey& key = queue_.keys(request)[index];
    Access access = access_of(queue_, request, index, request.time);
    access.observation = infer_without_reply(request, key);
    access.may_have_written = key.op == Op::kWrite;
    if (request.is_silent) access.database = state_->database;
    if (access.op != Op::kNone || access.may_have_written)
      request_sink(request).on_access(state_->peer, access);
  }
}

void Session::emit_publish(RequestQueue& queue, const Request& request, int64_t receivers, EventSink& sink) {
  if (request.keys == 0) return;
  sink.on_activity(state_->peer, {Activity::Kind::kPublish, request.command->id, saturated(receivers),
                                  request.bytes, queue.name(queue.keys(request)[0])});
}

void Session::emit_key(RequestQueue& queue, const Request& request, size_t index, const Reply& reply,
                       uint64_t bytes, const Arrival& arrival) {
  const RequestKey& key = queue.keys(request)[index];
  if (key.op == Op::kNone) {
    if (request.command->role == Role::kPublish && reply.kind == kIntegerReply)
      emit_publish(queue, request, reply.number, front_is_trusted() ? sink_ : held_replies_);
    return;
  }
  const uint16_t seconds = whole_seconds(arrival.ended - arrival.began);
  Access access = access_of(queue, request, index, seconds > 1 ? arrival.ended : arrival.began);
  access.bytes_out = saturated(bytes);
  access.database = state_->database;
  access.seconds = std::max(access.seconds, seconds);
  if (!request.command->blocks && !exec_.is_open)
    access.latency = std::max<Nanos>(arrival.began - request.time, 0);
  infer(request, key, index, reply, access);
  if (front_is_trusted()) [[likely]] {
    return sink_.on_access(state_->peer, access);
  }
  const bool is_whole_read = (access.outcome == Outcome::kHit || access.outcome == Outcome::kMiss) &&
                             (request.arguments == 2 || mget_.is_open);
  if (is_whole_read || key.op == Op::kWrite) validator_.consistency().add(access, key.op);
  holds_write_reply_ = holds_write_reply_ || key.op == Op::kWrite;
  // That the key may have been written is true enough to emit at once, whichever request this reply answers.
  if (state_->is_synced() && std::exchange(access.may_have_written, false)) {
    sink_.on_access(
        state_->peer,
        {.key = access.key, .time = access.time, .command = access.command, .may_have_written = true});
  }
  held_replies_.on_access(state_->peer, access);
  held_replies_.set_fallback(infer_without_reply(request, key));
}

// Where the reply names keys, in `parts`, each gets its own bytes and the others get none. Otherwise the keys
// share the bytes evenly.
void Session::emit_keys(RequestQueue& queue, const Request& request, const Reply& reply,
                        std::span<const NamedPart> parts, const Arrival& arrival) {
  const std::span<const RequestKey> keys = queue.keys(request);
  const auto names = [&](const NamedPart& part, const RequestKey& key) {
    return part.name_hash == hash_bytes(queue.name(key));
  };
  // The server answers in the order of the request.
  size_t matched = 0;
  for (const RequestKey& key : keys) matched += matched < parts.size() && names(parts[matched], key) ? 1 : 0;
  if (!parts.empty() && matched == parts.size()) {
    for (size_t index = 0; index < keys.size(); ++index) {
      const bool is_named = !parts.empty() && names(parts.front(), keys[index]);
      const uint64_t end = parts.size() > 1 ? parts[1].offset : reply.bytes;
      emit_key(queue, request, index, is_named ? reply : kNotExecuted, is_named ? end - parts[0].offset : 0,
               arrival);
      if (is_named) parts = parts.subspan(1);
    }
    return;
  }
  // A reply that should have been split by key, and was not, says nothing about any one of them.
  const bool is_unsplit = reply.kind == kAggregateReply && request.reply_layout() != ReplyLayout::kShared;
  for (size_t index = 0; index < keys.size(); ++index) {
    emit_key(queue, request, index, is_unsplit ? kUnreadable : reply,
             share_of(reply.bytes, keys.size(), index), arrival);
  }
}

}  // namespace keyheat
