// The states of a connection. docs/parser.md has a diagram of each.
#pragma once

#include "parser/events.h"

namespace keyheat {

// What the connection is known to carry.
enum class Protocol : uint8_t {
  kUnknown,
  kResp,     // Its bytes can only be RESP, but no request has been accepted yet.
  kRedis,    // A request has been accepted.
  kIgnored,  // A replication or migration link, as its server has shown, or a copy from the other side of a
             // NAT.
};

// Whether the parser knows where requests start. In every state but kSynced, their events are held back.
enum class Framing : uint8_t {
  kLost,       // It is searching for something that looks like a request.
  kResyncing,  // It reads requests, but may be inside a value. RequestResync gathers the evidence.
  kDetecting,  // The boundaries are right, but the protocol may not be Redis.
  kSynced,
};

// Whether the parser knows which request the next reply answers.
enum class Pairing : uint8_t {
  kLost,        // It does not even know where replies start, and skips them until the next request.
  kValidating,  // It pairs replies in order and holds their events back. PairingValidator gathers the
                // evidence.
  kTrusted,
};

// As set by CLIENT REPLY.
enum class ReplyMode : uint8_t { kOn, kSkipNext, kOff };

// What a connection keeps while nothing is in flight.
struct ConnectionState {
  bool is_synced() const { return framing == Framing::kSynced; }
  // Whether a new request and its reply can be emitted as soon as they are read.
  bool is_synced_and_paired() const { return is_synced() && pairing == Pairing::kTrusted; }

  Peer peer;
  Database database = kUnknownDatabase;
  Protocol protocol = Protocol::kUnknown;
  Framing framing = Framing::kLost;
  Pairing pairing = Pairing::kLost;
  ReplyMode reply_mode = ReplyMode::kOn;
  bool is_subscribed = false;      // In RESP2's subscribed mode, where arrays are messages and not replies.
  bool has_lost_messages = false;  // Since the pairing was last trusted.
  uint8_t refutations = 0;         // How often in a row contradictory replies have refuted the pairing.
};

}  // namespace keyheat
