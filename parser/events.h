// What the parser tells the tables. No value or credential has a place in it.
#pragma once

#include <array>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "core/address.h"
#include "core/time.h"

namespace keyheat {

using CommandId = uint16_t;
using Database = int16_t;
inline constexpr Database kUnknownDatabase = -1;
// SWAPDB is told as a flush of this one, which holds no key: caches are stale, but nothing was deleted.
inline constexpr Database kNoDatabase = INT16_MAX;

enum class Op : uint8_t { kNone, kRead, kWrite };

enum class KeyType : uint8_t { kUnknown, kString, kList, kHash, kSet, kSortedSet, kStream, kVectorSet };

constexpr std::string_view type_name(KeyType type) {
  constexpr std::array kNames{"unknown", "string", "list", "hash", "set", "zset", "stream", "vectorset"};
  return kNames[static_cast<size_t>(type)];
}

// An index into kErrorClasses. Error text can quote a value, so only these words are ever kept.
using ErrorClass = uint8_t;
inline constexpr std::array<std::string_view, 28> kErrorClasses{
    "",          "other",       "ERR",        "WRONGTYPE", "MOVED",     "ASK",      "TRYAGAIN",
    "CROSSSLOT", "CLUSTERDOWN", "NOAUTH",     "WRONGPASS", "NOPERM",    "OOM",      "READONLY",
    "LOADING",   "BUSY",        "BUSYKEY",    "BUSYGROUP", "NOGROUP",   "NOSCRIPT", "EXECABORT",
    "MISCONF",   "MASTERDOWN",  "NOREPLICAS", "NOPROTO",   "UNBLOCKED", "DENIED",   "REDIRECT"};

// What one command proves about what a key holds.
struct SizeObservation {
  enum class Change : uint8_t {
    kNone,
    kNotRun,    // The server has refused the command, queued it, or not yet answered. It proves nothing.
    kSeen,      // It has this size, or at least this.
    kReplaced,  // The old value is gone, and the new one has this size, or at least this.
    kGrown,     // As kSeen, after a write that added to it.
    kAdded,     // It gained `elements`, and has at least `bytes`.
    kRemoved,   // It lost `elements`.
    kShrunk,    // It lost an unknown part.
    kTrimmed,   // It has at most `elements`.
    kDeleted,
    kRenamedFrom,  // The next observation is the same command's kRenamedTo.
    kRenamedTo,
  };
  enum class Expiry : uint8_t { kUnknown, kSet, kNone };

  uint32_t bytes = 0;
  uint32_t elements = 0;
  Change change = Change::kNone;
  KeyType type = KeyType::kUnknown;
  Expiry expiry = Expiry::kUnknown;
  bool exact_bytes = false;
  bool exact_elements = false;

  bool operator==(const SizeObservation&) const = default;
  // Whether the old value is gone.
  bool replaces() const {
    constexpr uint32_t kReplacing =
        1U << static_cast<int>(Change::kReplaced) | ~0U << static_cast<int>(Change::kDeleted);
    return (kReplacing >> static_cast<int>(change) & 1) != 0;
  }
  bool is_informative() const { return change > Change::kNotRun || expiry != Expiry::kUnknown; }
};

// One key of one command. When the reply comes late, it is a second event, whose op is kNone.
struct Access {
  std::string_view key;  // A stored name.
  Nanos time = 0;
  uint32_t bytes_in = 0;
  uint32_t bytes_out = 0;
  SizeObservation observation;
  CommandId command = 0;
  Database database = kUnknownDatabase;
  uint16_t seconds = 1;  // How long the bytes took, rounded up.
  Op op = Op::kNone;
  bool miss = false;  // The reply says that the key is absent.
  bool hit = false;   // The reply to a read was seen, and is neither a miss nor an error.
};

// The reply to one command.
struct Answer {
  static constexpr Nanos kUntimed = -1;
  enum class Flush : uint8_t { kNone, kDatabase, kAll };

  Nanos time = 0;
  Nanos latency = kUntimed;
  uint64_t bytes = 0;
  CommandId command = 0;
  Database database = kUnknownDatabase;
  ErrorClass error = 0;
  Flush flush = Flush::kNone;
};

// What a client has said of itself.
struct ClientInfo {
  static constexpr size_t kMaxBytes = 64;
  std::string name;
  std::string library;
  bool via_proxy = false;  // Its address is a mesh sidecar's, so only what it has said tells it from others.
};

// The two ends of a connection.
struct Peer {
  // The sink's own note of where it counts this peer. The parser clears it when the peer changes.
  struct Cursor {
    uint32_t epoch = 0;
    uint16_t server = 0;
    uint16_t client = 0;
  };

  Cursor cursor;
  std::unique_ptr<ClientInfo> info;
  ServerId server;
  Address client;
  bool via_proxy = false;
};

// One of several commands that were sent together.
struct Sent {
  uint32_t bytes = 0;
  CommandId command = 0;
};

class EventSink {
 public:
  virtual ~EventSink() = default;
  virtual void on_command(Peer& peer, Nanos time, CommandId command, uint64_t bytes) = 0;
  virtual void on_answer(Peer& peer, const Answer& answer) = 0;
  virtual void on_access(Peer& peer, const Access& access) = 0;
  virtual void on_encrypted(Peer& /*peer*/, uint64_t /*bytes*/) {}

  // A write on this connection may have happened without an event that shows it.
  virtual void on_possible_lost_write(Peer& /*peer*/) {}
  // Comes before the access of a key whose stored name is cut, if the whole name is short enough to keep.
  virtual void on_whole_name(std::string_view /*stored*/, std::string_view /*whole*/) {}

  // The same events several at a time, for a sink that can count them quicker so.
  virtual void on_commands(Peer& peer, Nanos time, std::span<const Sent> commands) {
    for (const Sent& sent : commands) on_command(peer, time, sent.command, sent.bytes);
  }
  // Commands of one key each, with one time and database, that were all answered at once and without error.
  virtual void on_turn(Peer& peer, std::span<const Access> accesses, Nanos answered_at) {
    for (const Access& access : accesses) {
      on_access(peer, access);
      on_answer(peer, {answered_at, std::max<Nanos>(answered_at - access.time, 0), access.bytes_out,
                       access.command, access.database});
    }
  }
};

}  // namespace keyheat
