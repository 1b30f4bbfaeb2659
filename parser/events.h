// The events that the parser emits. No value or credential has a place in it.
#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "capture/program.h"
#include "core/address.h"
#include "core/hash.h"
#include "core/time.h"

namespace keyheat {

using CommandId = uint16_t;
using Database = int16_t;
inline constexpr Database kUnknownDatabase = -1;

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
inline constexpr ErrorClass kOtherError = 1;
inline constexpr ErrorClass kGenericError = 2;
constexpr ErrorClass error_class_of(std::string_view word) {
  const auto* found = std::find(kErrorClasses.begin() + 1, kErrorClasses.end(), word);
  return found == kErrorClasses.end() ? kOtherError : static_cast<ErrorClass>(found - kErrorClasses.begin());
}

// What a reply says of a command's use of one key.
enum class Outcome : uint8_t {
  kNone,
  kHit,       // A read found the key.
  kMiss,      // The key is absent.
  kAcquired,  // SET NX made the key.
  kHeld,      // SET NX found it there.
  kFailed,    // A script ran, and ended in an error.
  kRefused,   // The server answered with an error, and did nothing.
};

inline constexpr Nanos kUntimed = -1;

// What one command proves about what a key holds.
struct SizeObservation {
  // `bytes` and `elements` are lower bounds unless they are marked exact.
  enum class Change : uint8_t {
    kNone,
    kSeen,     // It has this size.
    kPushed,   // A list gained `written` elements of `bytes` in all, and now has `elements`.
    kAdded,    // It gained `elements`. The command wrote `written`, of `bytes` in all, partly over old ones.
    kRemoved,  // It lost exactly `elements`, of `bytes` in all.
    kTrimmed,  // Any elements past the first `elements` may be gone, and certainly are if that is exact.
    // From here on, nothing that was known of the key holds.
    kReplaced,  // The new value has this size.
    kDeleted,   // If `type` is given, only a key of that type is known to be absent.
    kUnknownWrite,
    kRenamedFrom,  // The next observation is the same command's kRenamedTo.
    kRenamedTo,
  };
  enum class Expiry : uint8_t { kUnknown, kSet, kNone };
  static constexpr uint16_t kLongTtl = UINT16_MAX;

  uint32_t bytes = 0;
  uint32_t elements = 0;
  uint16_t ttl_seconds = 0;  // With Expiry::kSet, or 0 if it is not known. kLongTtl means that or more.
  uint16_t written = 0;      // With no change, the entries of a stream that were read or acknowledged.
  Change change = Change::kNone;
  KeyType type = KeyType::kUnknown;
  Expiry expiry = Expiry::kUnknown;
  bool exact_bytes : 1 = false;
  bool exact_elements : 1 = false;

  bool operator==(const SizeObservation&) const = default;
  bool replaces() const { return change >= Change::kReplaced; }
  bool adds() const { return change == Change::kPushed || change == Change::kAdded; }
  // Whether it gives a size of the whole key, and not a difference. Of a push, only `elements` is that.
  bool is_size() const {
    return change == Change::kSeen || change == Change::kPushed || change == Change::kReplaced;
  }
  bool is_exact_size() const { return is_size() && (exact_bytes || exact_elements); }
  bool is_informative() const { return change != Change::kNone || expiry != Expiry::kUnknown; }
};

// One key of one command. When the reply comes late, it is a second event, whose op is kNone.
struct Access {
  std::string_view key;  // A stored name (see core/key_name.h).
  Nanos time = 0;
  uint32_t bytes_in = 0;
  uint32_t bytes_out = 0;
  SizeObservation observation;
  CommandId command = 0;
  Database database = kUnknownDatabase;
  uint16_t seconds = 1;  // How long the bytes took, rounded up.
  Op op = Op::kNone;
  Outcome outcome = Outcome::kNone;
  bool may_have_written = false;  // The server has run a write on the key, or its reply will never be known.
  uint32_t script = 0;            // The script_tag() of a script that declares several keys.
  Nanos latency = kUntimed;       // on_exchanges() leaves it out.
};

// Stands for a script's SHA-1 or a function's name, and is never 0.
inline uint32_t script_tag(std::string_view name) { return static_cast<uint32_t>(hash_bytes(name)) | 1U; }

// The reply to one command.
struct Answer {
  enum class Flush : uint8_t { kNone, kDatabase, kAll };

  Nanos time = 0;
  Nanos latency = kUntimed;
  uint64_t bytes = 0;
  CommandId command = 0;
  Database database = kUnknownDatabase;
  ErrorClass error = 0;
  Flush flush = Flush::kNone;
  bool has_keys = false;
};

// What a connection does that is neither a command's use of a key nor its reply.
struct Activity {
  enum class Kind : uint8_t {
    kConnection,  // It was opened.
    kPublish,
    kDelivery,  // The server sent it a message of a channel.
    kPush,      // The server sent it anything else that answers no request.
  };

  Kind kind = Kind::kConnection;
  CommandId command = 0;
  uint32_t receivers = 0;  // By the reply to a publish.
  uint64_t bytes = 0;
  std::string_view channel;  // A stored name.
};

// When one command reached the server and when its reply began, for measuring the server's time.
struct Call {
  static constexpr size_t kMaxKeys = 8;

  Nanos sent_at = 0;
  Nanos answered_at = 0;
  Nanos max_cost = 0;  // The most server time that it can have taken.
  CommandId command = 0;
  bool is_blocking = false;  // Its wait says nothing of the server's work.
  bool is_alone = false;     // Its connection had no other request in flight.
  // These only if `max_cost` is kMinSilence or more. A call with more than kMaxKeys has none.
  std::span<const std::string_view> keys;
  std::string_view script;
};

// A shorter pause in a server's replies is not looked into.
inline constexpr Nanos kMinSilence = 250 * kMicrosecond;

// What a client has said of itself.
struct ClientInfo {
  static constexpr size_t kMaxBytes = 64;
  std::string name;
  std::string library;
  std::string user;        // The ACL user that the server accepted, unless that is `default`.
  bool via_proxy = false;  // Its address is a mesh sidecar's, so only what it has said tells it from others.
  std::shared_ptr<const Program> program;  // From the client side.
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

struct SentCommand {
  uint64_t bytes = 0;
  CommandId command = 0;
  bool has_keys = true;
};

class EventSink {
 public:
  virtual ~EventSink() = default;
  virtual void on_commands(Peer& peer, std::span<const SentCommand> commands) = 0;
  virtual void on_answer(Peer& peer, const Answer& answer) = 0;
  virtual void on_access(Peer& peer, const Access& access) = 0;
  // Beside on_answer(), but not beside on_exchanges(), which stands for both.
  virtual void on_call(Peer& /*peer*/, const Call& /*call*/) {}
  virtual void on_activity(Peer& /*peer*/, const Activity& /*activity*/) {}
  virtual void on_encrypted(Peer& /*peer*/, uint64_t /*bytes*/) {}
  // The server's direction of this connection has never been seen, though it owes a reply or has sent one.
  virtual void on_missing_reply(Peer& /*peer*/) {}
  // A write on this connection may have happened without an event that shows it.
  virtual void on_possible_lost_write(Peer& /*peer*/) {}
  // Comes before the access of a key whose stored name is cut, unless the name is past kMaxLongNameBytes.
  virtual void on_long_name(std::string_view /*stored*/, std::string_view /*whole*/) {}

  // Commands of one key each, with one time and database, that were all answered at once and without error.
  virtual void on_exchanges(Peer& peer, std::span<const Access> accesses, Nanos answered_at) {
    for (Access access : accesses) {
      access.latency = std::max<Nanos>(answered_at - access.time, 0);
      on_access(peer, access);
      on_answer(peer, {.time = answered_at,
                       .latency = access.latency,
                       .bytes = access.bytes_out,
                       .command = access.command,
                       .database = access.database,
                       .has_keys = true});
    }
  }
};

}  // namespace keyheat
