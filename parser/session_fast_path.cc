// The fast path for the commonest exchange: a command of one key, and a reply of one token, each whole in its
// chunk, on a trusted connection. It leaves the queue as the general path would, so they can alternate.
//
// Each way out is marked unlikely, or GCC takes the rest for cold code and makes it small instead of quick.
#include "parser/request_builder.h"
#include "parser/session.h"

namespace keyheat {

[[gnu::flatten, gnu::noinline]] const char* Session::read_requests_fast(const char* at, const char* end,
                                                                        Nanos time, uint32_t end_position,
                                                                        RequestBuilder& builder) {
  if (!state_->is_synced_and_paired() || state_->reply_mode != ReplyMode::kOn ||
      queue_.size() + FastPathBuffers::kMaxCommands > kMaxUnanswered) [[unlikely]] {
    return at;
  }
  RequestHeads& heads = buffers_.heads;
  SentCommand* const first = buffers_.sent.data();
  SentCommand* sent = first;
  queue_.reclaim();
  do {
    const RequestHead* head = heads.find(at, end);
    if (head == nullptr) [[unlikely]] {
      break;
    }
    const Command& command = *head->command;
    const char* next = at + head->bytes;
    Request* request = builder.read_fast(queue_, command, head->arguments, next, end);
    if (request == nullptr) [[unlikely]] {
      break;
    }
    request->time = time;
    request->bytes = request->shared_bytes = static_cast<uint64_t>(next - at);
    request->end = end_position - static_cast<uint32_t>(end - next);
    request->is_trusted = request->is_fast = true;
    queue_.close();
    *sent++ = {static_cast<uint64_t>(next - at), command.id};
    at = next;
  } while (at < end && sent < first + FastPathBuffers::kMaxCommands);
  if (sent > first) sink_.on_commands(state_->peer, {first, sent});
  return at;
}

[[gnu::flatten, gnu::noinline]] const char* Session::read_replies_fast(const char* at, const char* end,
                                                                       const Arrival& arrival) {
  if (queue_.empty() || !queue_.front().is_fast || replies_to_skip_ > 0) [[unlikely]] {
    return at;
  }
  const Nanos sent_at = queue_.front().time;
  const Database database = state_->database;
  const uint32_t received = arrival.received;
  Access* const first = buffers_.accesses.data();
  Access* access = first;
  for (const Request& request :
       queue_.requests().first(std::min(queue_.size(), FastPathBuffers::kMaxCommands))) {
    const char* next = at;
    Reply reply;
    if (!request.is_fast || request.time != sent_at || !request.is_within(received) ||
        !ReplyReader::read_whole(next, end, reply) || (request.command->replies & reply.kind) == 0)
        [[unlikely]] {
      break;
    }
    const RequestKey& key = queue_.keys(request)[0];
    access->key = queue_.name(key);
    access->time = sent_at;
    access->bytes_in = static_cast<uint32_t>(request.bytes);
    access->bytes_out = static_cast<uint32_t>(reply.bytes);
    access->command = request.command->id;
    access->database = database;
    access->op = key.op;
    infer(request, key, 0, reply, *access);
    ++access;
    at = next;
  }
  if (access == first) [[unlikely]] {
    return at;
  }
  sink_.on_exchanges(state_->peer, {first, access}, arrival.ended);
  queue_.pop(static_cast<uint32_t>(access - first));
  pop_silent_requests();
  return at;
}

}  // namespace keyheat
