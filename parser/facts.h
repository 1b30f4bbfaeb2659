// What a command and its reply prove about a key.
#pragma once

#include "core/saturate.h"
#include "parser/reply_reader.h"
#include "parser/request_queue.h"

namespace keyheat {

constexpr SizeObservation string_of(uint32_t bytes, SizeObservation::Change change,
                                    SizeObservation::Expiry expiry = SizeObservation::Expiry::kUnknown) {
  return {.bytes = bytes, .change = change, .type = KeyType::kString, .expiry = expiry, .exact_bytes = true};
}

void infer_any(const Request& request, const RequestKey& key, size_t index, const Reply& reply,
               Access& access);

// Sets the access's observation and miss. `index` is the key's place among the request's keys.
inline void infer(const Request& request, const RequestKey& key, size_t index, const Reply& reply,
                  Access& access) {
  // The commonest, without a call.
  const Role role = request.options == 0 ? request.command->role : Role::kPlain;
  if ((role == Role::kGet || role == Role::kMget) && reply.kind == kBulkReply) [[likely]] {
    access.observation = string_of(saturated(reply.payload), SizeObservation::Change::kSeen);
  } else if (role == Role::kSet && reply.kind == kStatusReply) [[likely]] {
    access.observation =
        string_of(key.value_bytes, SizeObservation::Change::kReplaced, SizeObservation::Expiry::kNone);
  } else {
    access.observation = {};
    infer_any(request, key, index, Reply(reply), access);  // A copy lets the caller's stay in registers.
  }
}

// What holds of an unconditional write whose reply is unknown.
SizeObservation blind_fact(const Request& request, const RequestKey& key);

}  // namespace keyheat
