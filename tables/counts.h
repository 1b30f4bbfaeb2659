// The sums that the tables keep.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include "parser/events.h"

namespace keyheat {

struct KeyCounts {
  uint64_t accesses = 0;
  uint64_t writes = 0;
  uint64_t hits = 0;
  uint64_t misses = 0;
  uint64_t bytes_in = 0;
  uint64_t bytes_out = 0;
  double unseen = 0;  // An estimate of the accesses outside the sample windows.

  // What turns a count into an estimate of the whole.
  double scale() const { return accesses == 0 ? 1 : 1 + unseen / static_cast<double>(accesses); }
  double estimate(uint64_t count) const { return static_cast<double>(count) * scale(); }
  uint64_t reads() const { return accesses - writes; }
  uint64_t bytes() const { return bytes_in + bytes_out; }
  // None if no read's reply was seen.
  std::optional<double> hit_ratio() const {
    if (hits + misses == 0) return std::nullopt;
    return static_cast<double>(hits) / static_cast<double>(hits + misses);
  }

  KeyCounts& operator+=(const KeyCounts& other) { return add(other, 1); }
  KeyCounts& operator-=(const KeyCounts& other) { return add(other, -1); }

 private:
  KeyCounts& add(const KeyCounts& other, int sign) {
    const auto factor = static_cast<uint64_t>(sign);  // -1 wraps around, and so subtracts.
    accesses += factor * other.accesses;
    writes += factor * other.writes;
    hits += factor * other.hits;
    misses += factor * other.misses;
    bytes_in += factor * other.bytes_in;
    bytes_out += factor * other.bytes_out;
    unseen += sign * other.unseen;
    return *this;
  }
};

struct ClientCounts {
  uint64_t commands = 0;
  uint64_t bytes_in = 0;
  uint64_t bytes_out = 0;
  uint64_t connections = 0;  // That it opened.

  ClientCounts& operator+=(const ClientCounts& other) {
    commands += other.commands;
    bytes_in += other.bytes_in;
    bytes_out += other.bytes_out;
    connections += other.connections;
    return *this;
  }
};

// What goes out to subscribers is known in two ways, and either can miss some: a subscriber may be older than
// the capture, and a message may come from a script or from another node.
struct ChannelCounts {
  uint64_t messages = 0;
  uint64_t bytes_in = 0;
  uint64_t receivers = 0;  // By the replies to PUBLISH,
  uint64_t receivers_bytes = 0;
  uint64_t seen = 0;  // and on the subscribers' connections.
  uint64_t seen_bytes = 0;

  uint64_t deliveries() const { return std::max(receivers, seen); }
  uint64_t bytes_out() const { return std::max(receivers_bytes, seen_bytes); }
  uint64_t bytes() const { return bytes_in + bytes_out(); }

  ChannelCounts& operator+=(const ChannelCounts& other) {
    messages += other.messages;
    bytes_in += other.bytes_in;
    receivers += other.receivers;
    receivers_bytes += other.receivers_bytes;
    seen += other.seen;
    seen_bytes += other.seen_bytes;
    return *this;
  }
};

// The upper bounds of the latency buckets. A last bucket takes the rest.
inline constexpr std::array<Nanos, 10> kLatencyBounds{
    100 * kMicrosecond, 250 * kMicrosecond, 500 * kMicrosecond, kMillisecond,       2500 * kMicrosecond,
    5 * kMillisecond,   10 * kMillisecond,  50 * kMillisecond,  250 * kMillisecond, kSecond};

struct Latency {
  Nanos sum = 0;
  uint64_t count = 0;

  double mean_seconds() const { return count == 0 ? 0 : to_seconds(sum) / static_cast<double>(count); }
  Latency& operator+=(const Latency& other) {
    sum += other.sum;
    count += other.count;
    return *this;
  }
};

struct CommandCounts {
  uint64_t calls = 0;
  Latency latency;

  CommandCounts& operator+=(const CommandCounts& other) {
    calls += other.calls;
    latency += other.latency;
    return *this;
  }
};

using LatencyBuckets = std::array<uint64_t, kLatencyBounds.size() + 1>;

// The databases that a key was seen in: any of the first sixteen, and the latest past those.
class Databases {
 public:
  void add(Database database) {
    if (database >= 0 && database < 16) [[likely]] {
      low_ |= static_cast<uint16_t>(1U << database);
    } else if (database > 0) {
      high_ = database;
    }
  }
  void add(Databases other) {
    low_ |= other.low_;
    if (other.high_ != 0) high_ = other.high_;
  }
  std::vector<int> list() const {
    std::vector<int> databases;
    for (int database = 0; database < 16; ++database) {
      if ((low_ >> database & 1) != 0) databases.push_back(database);
    }
    if (high_ != 0) databases.push_back(high_);
    return databases;
  }

 private:
  uint16_t low_ = 0;
  Database high_ = 0;
};

// What `keyheat scan` calls its connections.
inline constexpr std::string_view kScanClientName = "keyheat-scan";

// A client is an address, a name, an ACL user and a program. Behind a sidecar, the library tells clients
// apart too.
inline uint64_t client_id(const Peer& peer) {
  static const ClientInfo kNone;
  const ClientInfo& info = peer.info ? *peer.info : kNone;
  const uint64_t seed = peer.via_proxy ? hash_bytes(info.library) : kHashSeed;
  return hash_words(peer.client.hash(), hash_bytes(info.user, hash_bytes(info.name, seed)) ^
                                            (info.program ? info.program->hash : 0));
}

struct Client {
  // Its commands are counted, but it is never to blame.
  bool is_scan() const { return info.name == kScanClientName; }
  // Where connections disagree on the library, the heaviest wins, by Boyer and Moore's majority vote.
  void vote_for_library(const Client& other, double weight) {
    library_votes += other.library_hash == library_hash ? weight : -weight;
    if (library_votes > 0 || other.library_hash == library_hash) return;
    info.library = other.info.library;
    library_hash = other.library_hash;
    library_votes = -library_votes;
  }

  uint64_t id = 0;
  Address address;
  ClientInfo info;
  uint64_t library_hash = 0;
  double library_votes = 0;
};

}  // namespace keyheat
