// Attribution: each key's part of a request and of its reply.
#include "parser/session.h"

#include "core/saturate.h"

namespace keyheat {

// The first event of a key counts the access, whenever that is told.
inline Access Session::access_of(RequestQueue& queue, const Request& request, size_t index, Nanos time) {
  RequestKey& key = queue.keys(request)[index];
  Access access{.key = queue.name(key), .time = time, .command = request.command->id};
  if (!std::exchange(key.told, true)) {
    access.time = request.time;
    access.bytes_in = saturated(key.own_bytes + share_of(request.shared_bytes, request.keys, index));
    access.seconds = request.seconds;
    access.op = key.op;
  }
  return access;
}

void Session::tell_request(const Request& request) {
  for (size_t index = 0; index < request.keys; ++index) {
    Access access = access_of(queue_, request, index, request.time);
    if (!request.silent) access.observation.change = SizeObservation::Change::kNotRun;
    if (access.op != Op::kNone) request_sink(request).on_access(state_->peer, access);
  }
}

void Session::tell_unanswered(const Request& request) {
  for (size_t index = 0; index < request.keys; ++index) {
    Access access = access_of(queue_, request, index, request.time);
    access.observation = blind_fact(request, queue_.keys(request)[index]);
    if (request.silent) access.database = state_->database;
    // A write that was told as not yet run may have run by now.
    const bool writes = queue_.keys(request)[index].op == Op::kWrite;
    if (access.op != Op::kNone || writes || access.observation.is_informative())
      request_sink(request).on_access(state_->peer, access);
  }
}

void Session::tell_key(RequestQueue& queue, const Request& request, size_t index, const Reply& reply,
                       uint64_t bytes, const Arrival& arrival) {
  const RequestKey& key = queue.keys(request)[index];
  if (key.op == Op::kNone) return;
  const uint16_t seconds = whole_seconds(arrival.ended - arrival.began);
  Access access = access_of(queue, request, index, seconds > 1 ? arrival.ended : arrival.began);
  access.bytes_out = saturated(bytes);
  access.database = state_->database;
  access.seconds = std::max(access.seconds, seconds);
  infer(request, key, index, reply, access);
  access.hit = !access.miss && request.can_hit(key.op) && reply.kind != kErrorReply &&
               !request.has(Request::kIncomplete);
  if (queue_.front().sure) [[likely]] {
    sink_.on_access(state_->peer, access);
  } else {
    held_replies_.on_access(state_->peer, access);
    if (reply.kind != kErrorReply) held_replies_.set_fallback(blind_fact(request, key));
    holds_write_ = holds_write_ || key.op == Op::kWrite;
    // Caches cannot wait for the trial to end, and lose little if this reply was another request's.
    if (key.op == Op::kWrite && access.observation.change != SizeObservation::Change::kNotRun &&
        state_->confirmed)
      sink_.on_access(state_->peer, {.key = access.key, .time = access.time, .command = access.command});
  }
}

void Session::tell_keys(RequestQueue& queue, const Request& request, const Reply& reply,
                        const Arrival& arrival) {
  // An MGET reply that could not be split says nothing of any one key.
  const bool unsplit = request.command->role == Role::kMget;
  const Reply nothing{.kind = kErrorReply};
  for (size_t index = 0; index < request.keys; ++index) {
    tell_key(queue, request, index, unsplit ? nothing : reply, share_of(reply.bytes, request.keys, index),
             arrival);
  }
}

}  // namespace keyheat
