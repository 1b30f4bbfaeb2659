// One rule for each role. A size is exact only where the reply covers the whole key, and a write that has no
// rule ends what is known.
#include "parser/size_inference.h"

#include "core/key_name.h"

namespace keyheat {
namespace {

using Change = SizeObservation::Change;
using Expiry = SizeObservation::Expiry;

constexpr SizeObservation kNothing{};
constexpr SizeObservation kDeleted{.change = Change::kDeleted};
constexpr SizeObservation kUnknownWrite{.change = Change::kUnknownWrite};
constexpr uint64_t kMaxCursorBytes = 20;

// Strings.

Expiry expiry_of(const Request& request, Expiry otherwise) {
  if (request.has(Request::kExpires) || request.command->role == Role::kSetEx) return Expiry::kSet;
  if (request.has(Request::kPersists)) return Expiry::kNone;
  return request.has(Request::kKeepsExpiry) ? Expiry::kUnknown : otherwise;
}

SizeObservation written_string(const Request& request, const RequestKey& key) {
  // MSETEX's options come after its pairs, and are not read. Nor are those of a request that is cut.
  const bool may_have_options =
      request.command->specs[0].kind == KeySpec::Kind::kCounted || request.has(Request::kIncomplete);
  return string_of(key.value_bytes, Change::kReplaced,
                   expiry_of(request, may_have_options ? Expiry::kUnknown : Expiry::kNone));
}

SizeObservation after_set(const Request& request, const RequestKey& key, const Reply& reply) {
  const bool nil = reply.kind == kNilReply;
  if (!request.has(Request::kGets)) return nil ? kNothing : written_string(request, key);
  // With GET, the reply is the old value and does not say whether a condition held.
  if (request.has(Request::kIfEqual)) return kUnknownWrite;
  return request.has(nil ? Request::kIfPresent : Request::kIfAbsent) ? kNothing
                                                                     : written_string(request, key);
}

// Reads of collections.

// RESP2 sends scores beside their members, and RESP3 sends each with its member in an array.
uint32_t members(const Reply& reply, bool with_scores) {
  return with_scores && reply.inner_elements == 0 ? reply.elements / 2 : reply.elements;
}

SizeObservation after_range(const Request& request, SizeObservation seen) {
  if (request.has(Request::kNotByRank) || request.start < 0) return seen;
  if (seen.elements > 0) seen.elements = saturated(int64_t{request.start} + seen.elements);
  const bool reached_end = request.stop == -1 || int64_t{seen.elements} <= request.stop;
  if (!reached_end || (seen.elements == 0 && request.start > 0)) return seen;
  seen.exact_elements = true;
  seen.exact_bytes = request.start == 0 && (seen.type == KeyType::kList || request.has(Request::kWithScores));
  return seen;
}

SizeObservation length_of(const Request& request, const Reply& reply, Change change) {
  return {.elements = saturated(reply.number),
          .change = change,
          .type = request.command->type,
          .exact_elements = true};
}

SizeObservation after_read(const Request& request, const Reply& reply) {
  const KeyType type = request.command->type;
  SizeObservation seen{.bytes = saturated(reply.payload),
                       .elements = members(reply, request.has(Request::kWithScores)),
                       .change = Change::kSeen,
                       .type = type};
  switch (request.command->role) {
    case Role::kLength:
      return length_of(request, reply, Change::kSeen);
    case Role::kReadAll:
      seen.exact_bytes = true;
      if (type == KeyType::kHash) seen.elements /= 2;
      [[fallthrough]];
    case Role::kReadFieldsOrValues:
      seen.exact_elements = true;
      return seen;
    case Role::kReadRange:
      return after_range(request, seen);
    case Role::kReadSome:
      return seen;
    case Role::kScan:
      seen.bytes = saturated(reply.payload - std::min(reply.payload, kMaxCursorBytes));
      seen.elements =
          reply.inner_elements / (type == KeyType::kSet || request.has(Request::kNoValues) ? 1 : 2);
      return seen;
    case Role::kReadElement:
      return reply.largest == 0
                 ? kNothing
                 : SizeObservation{.bytes = reply.largest, .change = Change::kSeen, .type = type};
    default:
      return kNothing;
  }
}

// Writes to collections.

// The key lost nothing, and may have gained an unknown amount.
SizeObservation may_have_grown(const Request& request) {
  return {.change = Change::kAdded, .type = request.command->type};
}

SizeObservation after_push(const Request& request, const Reply& reply) {
  if (reply.number <= 0) return kNothing;
  if (request.arguments > UINT16_MAX) return length_of(request, reply, Change::kSeen);
  SizeObservation pushed = length_of(request, reply, Change::kPushed);
  // LINSERT's other arguments are a position.
  pushed.exact_bytes = request.command->role == Role::kPush;
  pushed.bytes = pushed.exact_bytes ? saturated(request.payload) : 0;
  pushed.written = pushed.exact_bytes ? static_cast<uint16_t>(request.arguments - 2) : 1;
  return pushed;
}

SizeObservation after_add(const Request& request, const Reply& reply) {
  SizeObservation added = may_have_grown(request);
  const uint32_t offered = (request.arguments - 2) / (added.type == KeyType::kSet ? 1 : 2);
  added.exact_elements = reply.kind == kIntegerReply && !request.has(Request::kCountsChanges);
  added.elements = added.exact_elements ? saturated(reply.number) : 0;
  const bool all_are_new = added.elements == offered;
  if (!all_are_new && request.command->role != Role::kOverwriteElements) return added;
  if (offered > UINT16_MAX) return all_are_new ? added : kUnknownWrite;
  added.written = static_cast<uint16_t>(offered);
  added.bytes = saturated(request.payload);
  added.exact_bytes = all_are_new && added.type != KeyType::kSortedSet;  // The server respells scores.
  return added;
}

SizeObservation after_stream_add(const Request& request, const Reply& reply) {
  if (reply.kind == kNilReply) return kNothing;
  if (request.has(Request::kCapped)) {
    // MINID gives no number, and MAXLEN ~ may keep more than its own.
    if (request.stop < 0) return kUnknownWrite;
    return {.elements = saturated(request.stop), .change = Change::kTrimmed};
  }
  SizeObservation added = may_have_grown(request);
  if (request.has(Request::kIfAbsent)) return added;
  added.bytes = saturated(request.payload);
  added.elements = 1;
  added.exact_elements = true;
  return added;
}

SizeObservation removed(int64_t elements) {
  return elements <= 0 ? kNothing
                       : SizeObservation{.elements = saturated(elements), .change = Change::kRemoved};
}

SizeObservation after_pop(const Request& request, const RequestKey& key, size_t index, const Reply& reply) {
  const Role role = request.command->role;
  const KeyType type = request.command->type;
  const bool is_destination = role == Role::kPop && index > 0;  // Of LMOVE and the like.
  if (reply.kind == kNilReply) return is_destination ? kNothing : kDeleted;
  uint32_t elements = 1;
  if (role == Role::kPopMany) elements = reply.inner_elements;
  if (role == Role::kPop && reply.kind == kAggregateReply)
    elements = members(reply, type == KeyType::kSortedSet);
  const uint32_t name_bytes = role == Role::kPop ? 0 : key.name_bytes;
  return {.bytes = saturated(static_cast<int64_t>(reply.payload) - name_bytes),
          .elements = elements,
          .change = is_destination ? Change::kAdded : Change::kRemoved,
          .type = type,
          .exact_bytes = type != KeyType::kSortedSet && name_bytes <= kWholeNameBytes,
          .exact_elements = true};
}

// Only a range that keeps one end of the list has an effect that is known without the list's length.
SizeObservation after_trim(const Request& request) {
  const auto keeps = [](int64_t elements) {
    return SizeObservation{
        .elements = saturated(elements), .change = Change::kTrimmed, .exact_elements = true};
  };
  const int64_t start = request.start;
  const int64_t stop = request.stop;
  if (start == Request::kNoNumber || stop == Request::kNoNumber) return kUnknownWrite;
  if (start == 0) return stop >= 0 ? keeps(stop + 1) : removed(-stop - 1);
  if (stop == -1) return start < 0 ? keeps(-start) : removed(start);
  return kUnknownWrite;
}

// Any type.

SizeObservation expiring_in(int64_t seconds) {
  return {.ttl_seconds = static_cast<uint16_t>(std::clamp<int64_t>(seconds, 1, SizeObservation::kLongTtl)),
          .expiry = Expiry::kSet};
}

SizeObservation after_expire(const Request& request) {
  // The parser has no wall clock, so it knows only that a Unix time before this one has passed.
  constexpr int64_t kPastUnixTime = 1'700'000'000;
  const bool is_absolute = request.command->role == Role::kExpireAt;
  if (request.start <= (is_absolute ? kPastUnixTime : 0)) return kDeleted;
  return is_absolute ? SizeObservation{.expiry = Expiry::kSet} : expiring_in(request.start);
}

SizeObservation after_ttl(const Request& request, const Reply& reply) {
  if (reply.number == -1) return {.expiry = Expiry::kNone};
  if (request.command->role == Role::kExpireTime) return {.expiry = Expiry::kSet};
  return expiring_in(std::min<int64_t>(reply.number / request.command->time_units_per_second(), INT32_MAX) +
                     1);
}

SizeObservation observe(const Request& request, const RequestKey& key, size_t index, const Reply& reply) {
  const bool succeeded = reply.kind == kStatusReply || reply.number > 0;
  switch (request.command->role) {
    case Role::kGet:
    case Role::kMget:
    case Role::kGetEx:
      return string_of(saturated(reply.payload), Change::kSeen, expiry_of(request, Expiry::kUnknown));
    case Role::kSet:
      return after_set(request, key, reply);
    case Role::kSetNx:
    case Role::kMsetNx:
      return succeeded ? written_string(request, key) : kNothing;
    case Role::kGetSet:
    case Role::kSetEx:
    case Role::kMset:
      return written_string(request, key);
    case Role::kStringLength:
      return string_of(saturated(reply.number), Change::kSeen);

    case Role::kPush:
    case Role::kInsert:
      return after_push(request, reply);
    case Role::kAdd:
    case Role::kOverwriteElements:
      return after_add(request, reply);
    case Role::kStreamAdd:
      return after_stream_add(request, reply);
    case Role::kMayGrow:
      return may_have_grown(request);
    case Role::kRemove:
      if (index == 0) return removed(reply.number);
      return succeeded ? may_have_grown(request) : kNothing;  // SMOVE's destination.
    case Role::kPop:
    case Role::kPopOne:
    case Role::kPopMany:
      return after_pop(request, key, index, reply);
    case Role::kTrim:
      return after_trim(request);
    case Role::kStore:
      return index == 0 ? length_of(request, reply, Change::kReplaced) : kNothing;
    case Role::kKeepsSize:  // XACK's reply counts the entries that it settled.
      return {.written = static_cast<uint16_t>(std::clamp<int64_t>(reply.number, 0, UINT16_MAX))};
    case Role::kReadStreams:
      return {.written = static_cast<uint16_t>(request.keys == 1 ? std::min(reply.entries, 0xffffU) : 0)};

    case Role::kGetDel:
    case Role::kDelete:
      return kDeleted;
    case Role::kMayDelete:
      return succeeded ? kDeleted : kNothing;
    case Role::kOverwrite:
      return succeeded && key.op == Op::kWrite ? SizeObservation{.change = Change::kReplaced} : kNothing;
    case Role::kRename:
      if (!succeeded || request.keys != 2) return kNothing;
      return {.change = index == 0 ? Change::kRenamedFrom : Change::kRenamedTo};
    case Role::kTtl:
    case Role::kExpireTime:
      return after_ttl(request, reply);
    case Role::kExpire:
    case Role::kExpireAt:
      return succeeded ? after_expire(request) : kNothing;
    case Role::kPersist:
      return {.expiry = Expiry::kNone};
    default:
      return key.op == Op::kWrite ? kUnknownWrite : after_read(request, reply);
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
    case Role::kReadAll:
    case Role::kReadFieldsOrValues:
      return reply.elements == 0 && !reply.is_truncated;
    case Role::kType:
      return reply.word == Reply::Word::kTypeNone;
    case Role::kTtl:
    case Role::kExpireTime:
      return reply.number == -2;
    default:
      return false;
  }
}

Outcome outcome_of(const Request& request, const RequestKey& key, const Reply& reply) {
  const Role role = request.command->role;
  if (is_miss(role, reply)) return Outcome::kMiss;
  if (key.op == Op::kRead || role == Role::kGetDel || role == Role::kGetEx) return Outcome::kHit;
  if (role == Role::kSetNx) return reply.number > 0 ? Outcome::kAcquired : Outcome::kHeld;
  if (role != Role::kSet || !request.has(Request::kIfAbsent)) return Outcome::kNone;
  return (reply.kind == kNilReply) == request.has(Request::kGets) ? Outcome::kAcquired : Outcome::kHeld;
}

// A script's own errors can have any text, so only the server's classes say that it did not run.
Outcome outcome_of_error(const Request& request, const Reply& reply) {
  const bool may_be_own = reply.error <= kGenericError || reply.error == error_class_of("WRONGTYPE");
  return request.command->script != Command::Script::kNone && may_be_own ? Outcome::kFailed
                                                                         : Outcome::kRefused;
}

}  // namespace

[[gnu::flatten, gnu::noinline]] void infer_any(const Request& request, const RequestKey& key, size_t index,
                                               const Reply& reply, Access& access) {
  const Role role = request.command->role;
  const bool is_error = reply.kind == kErrorReply;
  if (is_error) access.outcome = outcome_of_error(request, reply);
  // An error means that nothing was done, but a script, which has no role, may have written before it failed.
  if (reply.word == Reply::Word::kQueued || (is_error && role != Role::kPlain)) return;
  access.may_have_written = key.op == Op::kWrite;
  const bool is_cut_aggregate = reply.is_truncated && reply.kind != kBulkReply;
  if (is_error || reply.kind == kUnreadable.kind || request.has(Request::kIncomplete) ||
      (is_cut_aggregate && key.op == Op::kWrite)) {
    access.observation = infer_without_reply(request, key);
    return;
  }
  access.outcome = outcome_of(request, key, reply);
  const bool is_absent = access.outcome == Outcome::kMiss;
  access.observation = is_absent ? kDeleted : observe(request, key, index, reply);
  // MGET also gives nil for a key that is no string.
  if (is_absent && role == Role::kMget) access.observation.type = KeyType::kString;
  if (is_cut_aggregate) access.observation.exact_bytes = access.observation.exact_elements = false;
}

SizeObservation infer_without_reply(const Request& request, const RequestKey& key) {
  if (key.op != Op::kWrite) return kNothing;
  switch (request.command->role) {
    case Role::kSet:
    case Role::kSetEx:
    case Role::kGetSet:
    case Role::kMset:
      if (key.value_bytes == 0 || request.has(Request::kIfAbsent | Request::kIfPresent | Request::kIfEqual))
        return kUnknownWrite;
      return written_string(request, key);
    case Role::kDelete:
    case Role::kGetDel:
      return kDeleted;
    case Role::kKeepsSize:
    case Role::kReadStreams:
    case Role::kGetEx:
      return kNothing;
    default:
      return kUnknownWrite;
  }
}

}  // namespace keyheat
