// The times of each call, from which the server's time is measured.
#include "parser/session.h"

namespace keyheat {
namespace {

constexpr ErrorClass kBusyError = error_class_of("BUSY");
constexpr size_t kMaxTimedInTransaction = 1024;
constexpr uint64_t kElementBytes = 32;  // For each element that has been declared but not seen.

}  // namespace

// Its size is judged by what it has declared: its elements are taken to be as long as the longest so far.
void Session::on_long_reply(const Reply& so_far, Nanos began) {
  if (queue_.empty() || replies_to_skip_ > 0 || state_->is_subscribed || queue_.front().time > began ||
      (so_far.kind & (kBulkReply | kAggregateReply)) == 0)
    return;
  const uint64_t elements = uint64_t{so_far.elements} + so_far.inner_elements;
  const uint64_t declared = elements * std::max<uint64_t>(so_far.largest, kElementBytes);
  emit_calls({.bytes = std::min<uint64_t>(std::max({so_far.bytes, so_far.payload, declared}), UINT32_MAX)},
             began);
}

// For the request at the front. An EXEC is also a call of each command that it runs.
void Session::emit_calls(const Reply& reply, Nanos began) {
  Request& request = queue_.front();
  // While a script runs for too long, the server refuses others without being free.
  if (std::exchange(request.is_timed, true) || (reply.kind == kErrorReply && reply.error == kBusyError))
    return;
  // A call does not wait until the pairing is trusted, which may take long. A wrong pairing gives a request
  // the reply of an earlier one, and so can only make it look quicker than it was.
  if (state_->refutations > 0) return;
  const Command& command = *request.command;
  const bool has_run =
      reply.word != Reply::Word::kQueued && !(reply.kind == kErrorReply && reply.error > kGenericError);
  const uint64_t bytes = request.bytes + reply.bytes + (reply.is_header ? request.keys * kElementBytes : 0);
  Call call{.sent_at = request.time,
            .answered_at = began,
            .max_cost = has_run && !command.blocks ? command.max_cost(bytes) : Command::kMaxFixedCost,
            .is_blocking = command.blocks,
            .is_alone = request.is_alone};
  if (command.role != Role::kExec) return emit_call(queue_, request, call);
  call.max_cost = Command::kMaxFixedCost;
  emit_call(queue_, request, call);
  if (reply.kind == kErrorReply || reply.kind == kNilReply || transaction_.size() > kMaxTimedInTransaction)
    return;
  call.is_alone = false;
  for (const Request& queued : transaction_.requests()) {
    // Its part of the reply is yet to come.
    const bool reads_many = queued.command->role >= Role::kReadAll && queued.command->role <= Role::kReadSome;
    call.max_cost = queued.command->blocks ? Command::kMaxFixedCost : queued.command->max_cost(queued.bytes);
    if (reads_many) call.max_cost = Command::kUnbounded;
    emit_call(transaction_, queued, call);
  }
}

void Session::emit_call(RequestQueue& queue, const Request& request, Call call) {
  call.command = request.command->id;
  std::array<std::string_view, Call::kMaxKeys> keys;
  if (call.max_cost >= kMinSilence) {
    size_t count = 0;
    for (const RequestKey& key : queue.keys(request).first(request.keys <= keys.size() ? request.keys : 0)) {
      if (key.op != Op::kNone) keys[count++] = queue.name(key);
    }
    call.keys = {keys.data(), count};
    call.script = buffers_.scripts.name(request.script);
  }
  if (is_accepted(queue_.front())) return sink_.on_call(state_->peer, call);
  if (call.max_cost >= kMinSilence) held_requests_.on_call(state_->peer, call);
}

}  // namespace keyheat
