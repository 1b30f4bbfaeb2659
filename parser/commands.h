// The command table: where each command's keys are, and what its reply means.
#pragma once

#include <span>

#include "parser/events.h"

namespace keyheat {

struct KeySpec {
  enum class Kind : uint8_t {
    kNone,
    kFixed,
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
  bool first_half = false;
};

// Commands that the parser treats alike.
enum class Role : uint8_t {
  kPlain,
  kStatus,   // Replies with a status, and proves nothing.
  kInteger,  // Likewise, with an integer.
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
  kStrlen,
  kAppend,
  // Collections.
  kLength,
  kWhole,
  kHalf,  // Every element, but not all of each.
  kRange,
  kPart,
  kScan,
  kMember,  // Some bytes of it.
  kPush,
  kAdd,
  kAddOne,
  kRemove,
  kPop,
  kPopAny,  // One element, of whichever key has one.
  kTrim,
  kShrink,
  kStore,
  // Any key.
  kDelete,
  kOverwrite,
  kRename,
  kMove,
  kMigrate,
  kExists,
  kType,
  kTtl,
  kExpire,
  kPersist,
  // The connection and the server.
  kPing,
  kSelect,
  kMulti,
  kExec,
  kDiscard,
  kReset,
  kHello,
  kClient,
  kSubscription,
  kMonitor,
  kSync,
  kReplconf,
  kFlushDb,
  kFlushAll,
  kSwapDb,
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

  std::string_view name;
  std::array<KeySpec, 5> specs{};
  bool blocks = false;
  CommandId id = 0;  // 0 is `other`.
  Role role = Role::kPlain;
  KeyType type = KeyType::kUnknown;
  uint8_t replies = kAnyReply;
  bool has_one_key = false;       // Its first argument, whatever the others are.
  uint8_t words_from = kNoWords;  // The first argument that may be an option worth reading.
};

inline constexpr size_t kLongestCommandName = 32;
inline constexpr size_t kMaxCommands = 512;

std::span<const Command> all_commands();

// In any letter case. An unknown name gives `other`.
const Command& find_command(std::string_view name);

}  // namespace keyheat
