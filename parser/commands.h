// The command table: where each command's keys are, and what its reply means.
#pragma once

#include <span>

#include "parser/events.h"

namespace keyheat {

// Where some of a command's keys are, as in the key specifications of COMMAND INFO.
struct KeySpec {
  enum class Kind : uint8_t {
    kNone,
    kFixed,    // They are the arguments from `first` to `last`.
    kCounted,  // The number of keys is at `anchor`, and they follow it.
    kAfter,    // They follow `word`, which is sought from `anchor` on.
    kUnder,    // They follow `word`, which is the subcommand.
  };

  std::string_view word;
  Kind kind = Kind::kNone;
  uint8_t anchor = 0;
  int8_t first = 0;
  int8_t last = 0;  // Negative counts from the end.
  uint8_t step = 1;
  Op op = Op::kNone;
  bool first_half = false;  // Only the first half of that range are keys, as in XREAD.
};

// Commands that the parser treats alike. roles.h lists the commands of each.
enum class Role : uint8_t {
  kPlain,      // Nothing is known of it, as of a script.
  kNoSize,     // Its reply has a known type, and proves no size.
  kKeepsSize,  // A write that changes no element.
  // Strings.
  kGet,
  kGetEx,
  kGetDel,
  kGetSet,
  kMget,
  kSet,
  kSetEx,
  kSetNx,
  kMset,
  kMsetNx,
  kStringLength,
  // Reads of collections.
  kLength,
  kReadAll,
  kReadFieldsOrValues,
  kReadRange,
  kReadSome,
  kScan,
  kReadElement,
  kReadEachKey,  // The reply has an element for each key, as MGET's has.
  kReadStreams,  // The reply names each key that has entries.
  // Writes to collections.
  kPush,
  kInsert,
  kAdd,
  kOverwriteElements,  // As kAdd, but an element that exists gets a new value.
  kStreamAdd,
  kMayGrow,
  kRemove,
  kPop,
  kPopOne,   // From whichever key has an element. The reply names it.
  kPopMany,  // Likewise.
  kTrim,
  kStore,
  // Any type.
  kDelete,
  kMayDelete,
  kOverwrite,
  kRename,
  kMigrate,
  kExists,
  kType,
  kTtl,
  kExpireTime,
  kExpire,
  kExpireAt,
  kPersist,
  kPublish,
  kProbe,
  // From here on, a command can change its connection.
  kSelect,
  kMulti,
  kExec,
  kDiscard,
  kReset,
  kAuth,
  kHello,
  kClient,
  kSubscription,
  kMonitor,
  kSync,
  kReplconf,
  // From here on, it changes every key of a database.
  kFlushDb,
  kFlushAll,
};

// The kinds of reply, as bits so that a command can allow several.
enum ReplyKind : uint8_t {
  kStatusReply = 1,
  kErrorReply = 2,
  kIntegerReply = 4,
  kBulkReply = 8,
  kNilReply = 16,
  kAggregateReply = 32,
  kPushReply = 64,
  kScalarReply = 128,  // Doubles, booleans and big numbers.
  kAnyReply = 255,
};

struct Command {
  static constexpr uint8_t kNoWords = 255;
  static constexpr Nanos kUnbounded = INT64_MAX / 2;
  static constexpr Nanos kMaxFixedCost = 10 * kMicrosecond;

  // What its first argument is, if it runs a script.
  enum class Script : uint8_t { kNone, kText, kSha1, kFunction };

  bool is_known() const { return id != 0; }
  bool flushes() const { return role >= Role::kFlushDb; }
  bool forks() const { return max_ns_per_byte == 0; }
  // The most server time that a call with these bytes, in and out, can take.
  Nanos max_cost(uint64_t bytes) const {
    return max_ns_per_byte < 0 ? kUnbounded : kMaxFixedCost + static_cast<Nanos>(bytes) * max_ns_per_byte;
  }
  // For the commands about expiry, where PEXPIRE and PTTL count in milliseconds.
  int64_t time_units_per_second() const { return name.starts_with('p') ? 1000 : 1; }

  std::string_view name;
  std::array<KeySpec, 5> specs{};
  bool blocks = false;
  CommandId id = 0;  // 0 is `other`.
  Role role = Role::kPlain;
  KeyType type = KeyType::kUnknown;
  uint8_t replies = kAnyReply;    // The ReplyKinds that it can get.
  bool has_one_key = false;       // Its first argument, whatever the others are.
  uint8_t words_from = kNoWords;  // The first argument that may be an option worth reading.
  Script script = Script::kNone;
  int16_t max_ns_per_byte = -1;  // Negative if its bytes do not bound its work.
};

inline constexpr size_t kMaxCommandNameBytes = 32;
inline constexpr size_t kMaxCommands = 512;

std::span<const Command> all_commands();

// In any letter case. An unknown name gives `other`.
const Command& find_command(std::string_view name);

}  // namespace keyheat
