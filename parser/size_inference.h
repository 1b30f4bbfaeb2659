// What a command and its reply prove about a key: a hit or a miss, a write, and its size.
#pragma once

#include "core/saturate.h"
#include "parser/reply_reader.h"
#include "parser/request_queue.h"

namespace keyheat {

// Stand-ins for a reply: the command did nothing to this key, as when it is only queued, or what it did is
// unknown.
inline constexpr Reply kNotExecuted{.kind = kStatusReply, .word = Reply::Word::kQueued};
inline constexpr Reply kUnreadable{};

constexpr SizeObservation string_of(uint32_t bytes, SizeObservation::Change change,
                                    SizeObservation::Expiry expiry = SizeObservation::Expiry::kUnknown) {
  return {.bytes = bytes, .change = change, .type = KeyType::kString, .expiry = expiry, .exact_bytes = true};
}

// As infer(), for any command.
void infer_any(const Request& request, const RequestKey& key, size_t index, const Reply& reply,
               Access& access);

// Sets the access's observation, outcome and may_have_written. `index` is the key's place in the request.
inline void infer(const Request& request, const RequestKey& key, size_t index, const Reply& reply,
                  Access& access) {
  // A plain GET or SET needs no call.
  const Role role = request.options == 0 ? request.command->role : Role::kPlain;
  access.outcome = Outcome::kNone;
  access.may_have_written = false;
  if ((role == Role::kGet || role == Role::kMget) && reply.kind == kBulkReply) [[likely]] {
    access.observation = string_of(saturated(reply.payload), SizeObservation::Change::kSeen);
    access.outcome = Outcome::kHit;
  } else if (role == Role::kSet && reply.kind == kStatusReply && reply.word == Reply::Word::kOther)
      [[likely]] {
    access.observation =
        string_of(key.value_bytes, SizeObservation::Change::kReplaced, SizeObservation::Expiry::kNone);
    access.may_have_written = true;
  } else {
    access.observation = {};
    infer_any(request, key, index, Reply(reply), access);  // A copy lets the caller's stay in registers.
  }
}

// What holds of a key after a command whose reply is unknown.
SizeObservation infer_without_reply(const Request& request, const RequestKey& key);

}  // namespace keyheat
