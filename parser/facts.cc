// One rule for each role. A size is exact only where the reply covers the whole key.
#include "parser/facts.h"

#include "core/saturate.h"

namespace keyheat {
namespace {

using Change = SizeObservation::Change;
using Expiry = SizeObservation::Expiry;

constexpr SizeObservation kDeleted{.change = Change::kDeleted};
constexpr uint64_t kLongestCursor = 20;

Expiry expiry_of(const Request& request, Expiry otherwise) {
  if (request.has(Request::kExpires) || request.command->role == Role::kSetEx) return Expiry::kSet;
  if (request.has(Request::kPersists)) return Expiry::kNone;
  return request.has(Request::kKeepsExpiry) ? Expiry::kUnknown : otherwise;
}

SizeObservation written(const Request& request, const RequestKey& key) {
  // MSETEX's options come after its pairs, and are not read.
  const bool unread = request.command->specs[0].kind == KeySpec::Kind::kCounted;
  return string_of(key.value_bytes, Change::kReplaced,
                   expiry_of(request, unread ? Expiry::kUnknown : Expiry::kNone));
}

SizeObservation after_set(const Request& request, const RequestKey& key, const Reply& reply) {
  const bool nil = reply.kind == kNilReply;
  if (!request.has(Request::kGets)) return nil ? SizeObservation{} : written(request, key);
  if (request.has(Request::kFiltered) || request.has(nil ? Request::kIfPresent : Request::kIfAbsent))
    return {};
  return written(request, key);
}

// RESP2 sends scores and values beside their members, and RESP3 sends scores in pairs.
uint32_t members(const Request& request, const Reply& reply) {
  const bool flat_pairs = request.has(Request::kWithScores) && reply.inner == 0;
  return flat_pairs ? reply.elements / 2 : reply.elements;
}

SizeObservation after_range(const Request& request, const Reply& reply, SizeObservation observation) {
  observation.elements = members(request, reply);
  if (request.has(Request::kFiltered) || request.start < 0) return observation;
  if (observation.elements > 0)
    observation.elements = saturated(int64_t{request.start} + observation.elements);
  const bool reached_end = request.stop == -1 || int64_t{observation.elements} <= request.stop;
  if (!reached_end || (observation.elements == 0 && request.start > 0)) return observation;
  observation.exact_elements = true;
  observation.exact_bytes =
      request.start == 0 && (observation.type == KeyType::kList || request.has(Request::kWithScores));
  return observation;
}

SizeObservation after_add(const Request& request, const Reply& reply, SizeObservation observation) {
  const uint32_t offered = (request.arguments - 2) / (observation.type == KeyType::kSet ? 1 : 2);
  const bool counted = reply.kind == kIntegerReply && !request.has(Request::kCountsChanges);
  if (request.has(Request::kIfPresent) || (counted && reply.number == 0)) return {};
  observation.change = counted ? Change::kAdded : Change::kGrown;
  observation.elements = counted ? saturated(reply.number) : 0;
  observation.bytes = observation.elements == offered ? saturated(request.payload) : request.largest;
  return observation;
}

SizeObservation after_trim(const Request& request) {
  const bool same_end = (request.start < 0) == (request.stop < 0);
  if (!same_end || request.start == Request::kNoNumber) return {.change = Change::kShrunk};
  return {.elements = saturated(int64_t{request.stop} - request.start + 1), .change = Change::kTrimmed};
}

SizeObservation of_collection(const Request& request, size_t index, const Reply& reply) {
  const KeyType type = request.command->type;
  const SizeObservation seen{
      .bytes = saturated(reply.payload), .elements = reply.elements, .change = Change::kSeen, .type = type};
  const auto length = [&](Change change) {
    return SizeObservation{
        .elements = saturated(reply.number), .change = change, .type = type, .exact_elements = true};
  };
  SizeObservation observation = seen;
  switch (request.command->role) {
    case Role::kLength:
      return length(Change::kSeen);
    case Role::kWhole:
      observation.exact_bytes = true;
      if (type == KeyType::kHash) observation.elements /= 2;
      [[fallthrough]];
    case Role::kHalf:
      observation.exact_elements = true;
      return observation;
    case Role::kRange:
      return after_range(request, reply, seen);
    case Role::kPart:
      observation.elements = members(request, reply);
      return observation;
    case Role::kScan:
      observation.bytes = saturated(reply.payload - std::min(reply.payload, kLongestCursor));
      observation.elements =
          type == KeyType::kSet || request.has(Request::kNoValues) ? reply.inner : reply.inner / 2;
      return observation;
    case Role::kMember:
      return reply.largest == 0
                 ? SizeObservation{}
                 : SizeObservation{.bytes = reply.largest, .change = Change::kSeen, .type = type};
    case Role::kPush:
      if (reply.number <= 0) return {};
      observation = length(Change::kGrown);
      observation.bytes = request.command->name == "linsert" ? 0 : saturated(request.payload);
      return observation;
    case Role::kAdd:
      return after_add(request, reply, seen);
    case Role::kAddOne:
      if (reply.kind == kNilReply) return {};
      if (request.has(Request::kCapped)) return {.change = Change::kShrunk};
      return {.bytes = request.largest, .elements = 1, .change = Change::kAdded, .type = type};
    case Role::kRemove:
      return index > 0 || reply.number <= 0
                 ? SizeObservation{}
                 : SizeObservation{.elements = saturated(reply.number), .change = Change::kRemoved};
    case Role::kPop:
      // LMOVE's second key gains what the first loses, and may be the same key.
      if (index > 0)
        return reply.kind == kBulkReply ? SizeObservation{.bytes = reply.largest,
                                                          .elements = 1,
                                                          .change = Change::kAdded,
                                                          .type = type}
                                        : SizeObservation{};
      if (reply.kind == kNilReply) return kDeleted;
      if (type == KeyType::kSortedSet && reply.inner == 0) observation.elements /= 2;
      return {.elements = reply.kind == kBulkReply ? 1 : observation.elements, .change = Change::kRemoved};
    case Role::kTrim:
      return after_trim(request);
    case Role::kPopAny:
      if (reply.kind == kNilReply) return kDeleted;
      return request.keys == 1 ? SizeObservation{.elements = 1, .change = Change::kRemoved}
                               : SizeObservation{.change = Change::kShrunk};
    case Role::kShrink:
      return reply.kind == kNilReply ? SizeObservation{} : SizeObservation{.change = Change::kShrunk};
    case Role::kStore:
      return index == 0 ? length(Change::kReplaced) : SizeObservation{};
    default:
      return {};
  }
}

[[gnu::noinline]] SizeObservation of_any_key(const Request& request, const RequestKey& key, size_t index,
                                             const Reply& reply) {
  const bool done = reply.kind == kStatusReply || reply.number > 0;
  switch (request.command->role) {
    case Role::kDelete:
      return kDeleted;
    case Role::kMove:
      return done ? kDeleted : SizeObservation{};
    case Role::kOverwrite:
      return done && key.op == Op::kWrite ? SizeObservation{.change = Change::kReplaced} : SizeObservation{};
    case Role::kRename:
      return done && request.keys == 2
                 ? SizeObservation{.change = index == 0 ? Change::kRenamedFrom : Change::kRenamedTo}
                 : SizeObservation{};
    case Role::kTtl:
      return {.expiry = reply.number == -1 ? Expiry::kNone : Expiry::kSet};
    case Role::kExpire:
      if (!done) return {};
      return request.start <= 0 && request.start != Request::kNoNumber
                 ? kDeleted
                 : SizeObservation{.expiry = Expiry::kSet};
    case Role::kPersist:
      return {.expiry = Expiry::kNone};
    default:
      return of_collection(request, index, reply);
  }
}

bool is_miss(Role role, const Reply& reply) {
  switch (role) {
    case Role::kGet:
    case Role::kGetEx:
    case Role::kGetDel:
    case Role::kMget:
      return reply.kind == kNilReply;
    case Role::kExists:
      return reply.number == 0;
    case Role::kWhole:
    case Role::kHalf:
      return reply.elements == 0;
    case Role::kType:
      return reply.word == Reply::Word::kTypeNone;
    case Role::kTtl:
      return reply.number == -2;
    default:
      return false;
  }
}

SizeObservation fact_of(const Request& request, const RequestKey& key, size_t index, const Reply& reply) {
  switch (request.command->role) {
    case Role::kGet:
    case Role::kMget:
    case Role::kGetEx:
      return string_of(saturated(reply.payload), Change::kSeen, expiry_of(request, Expiry::kUnknown));
    case Role::kGetDel:
      return kDeleted;
    case Role::kSet:
      return after_set(request, key, reply);
    case Role::kSetNx:
    case Role::kMsetNx:
      return reply.number > 0 ? written(request, key) : SizeObservation{};
    case Role::kGetSet:
    case Role::kSetEx:
    case Role::kMset:
      return written(request, key);
    case Role::kStrlen:
      return string_of(saturated(reply.number), Change::kSeen);
    case Role::kAppend:
      return string_of(saturated(reply.number), Change::kGrown);
    default:
      return of_any_key(request, key, index, reply);
  }
}

}  // namespace

[[gnu::flatten, gnu::noinline]] void infer_any(const Request& request, const RequestKey& key, size_t index,
                                               const Reply& reply, Access& access) {
  const Role role = request.command->role;
  if (reply.kind == kErrorReply) [[unlikely]] {
    // A script, which has no role, may have written before it failed.
    if (role != Role::kPlain || reply.word == Reply::Word::kQueued)
      access.observation.change = Change::kNotRun;
    return;
  }
  if (request.has(Request::kIncomplete)) return;
  access.miss = is_miss(role, reply);
  if (!access.miss) {
    access.observation = fact_of(request, key, index, reply);
  } else if (role == Role::kMget) {
    // MGET also gives nil for a key that is no string.
    access.observation = {.change = Change::kDeleted, .type = KeyType::kString};
  } else {
    access.observation = kDeleted;
  }
}

SizeObservation blind_fact(const Request& request, const RequestKey& key) {
  switch (request.command->role) {
    case Role::kSet:
      if (request.has(Request::kIfAbsent | Request::kIfPresent | Request::kFiltered)) return {};
      [[fallthrough]];
    case Role::kSetEx:
    case Role::kGetSet:
    case Role::kMset:
      if (key.value_bytes == 0) return {};
      // Without its end, the request may have had an expiry.
      return request.has(Request::kIncomplete) ? string_of(key.value_bytes, Change::kReplaced)
                                               : written(request, key);
    case Role::kDelete:
    case Role::kGetDel:
      return kDeleted;
    default:
      return {};
  }
}

}  // namespace keyheat
