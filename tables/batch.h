// What one worker has counted since it last handed over: small enough to stay in its core's cache.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <vector>

#include "core/fixed_rows.h"
#include "core/health.h"
#include "core/name_arena.h"
#include "tables/counts.h"

namespace keyheat {

struct Batch {
  static constexpr size_t kMaxKeys = 4096;
  static constexpr size_t kMaxEvents = 16384;
  static constexpr size_t kMaxWholeNames = 1024;
  static constexpr size_t kMaxClients = 4096;
  static constexpr size_t kMaxServers = 1024;
  static constexpr uint16_t kNoKey = UINT16_MAX;

  // Microseconds from `base`.
  using Offset = int32_t;
  static constexpr Offset kNever = INT32_MIN;

  struct ServerRow {
    ServerId id;
    uint64_t hash = 0;
    uint64_t encrypted_bytes = 0;
  };

  struct CommandRow {
    CommandCounts counts;
    LatencyBuckets buckets{};
    uint16_t server = 0;
    CommandId command = 0;

    void add(Nanos latency, size_t bucket) {
      counts.latency += {latency, 1};
      ++buckets[bucket];
    }
  };

  struct ErrorRow {
    uint64_t count = 0;
    uint16_t server = 0;
    ErrorClass error = 0;
  };

  struct ClientRow {
    ClientCounts counts;
    uint64_t address_hash = 0;
    uint16_t server = 0;
    Client client;
    int64_t events = 0;
  };

  struct KeyRow {
    uint64_t hash = 0;  // Of the server and the name. It is the key's identity.
    uint64_t bytes_in = 0;
    uint64_t bytes_out = 0;
    uint32_t name_at = 0;
    uint32_t max_bytes = 0;  // The largest sizes that any observation gave it.
    uint32_t max_elements = 0;
    Offset replaced_at = kNever;
    Databases databases;
    uint16_t accesses = 0;
    uint16_t writes = 0;
    uint16_t misses = 0;
    uint16_t name_bytes = 0;
    uint16_t server = 0;

    KeyCounts counts(uint64_t stands_for) const {
      return {accesses, writes, misses, bytes_in, bytes_out, accesses * (stands_for - 1)};
    }
  };

  // One event of one key, in the order seen. The detectors replay those of the few keys that they watch.
  struct KeyEvent {
    Offset time = 0;
    uint32_t bytes = 0;
    SizeObservation observation;
    uint16_t key = kNoKey;  // kNoKey is a flush; an unknown `database` then means all.
    uint16_t client = 0;
    CommandId command = 0;
    Database database = kUnknownDatabase;
    uint16_t seconds = 1;
    Op op = Op::kNone;
    bool miss = false;
  };

  std::string_view name(const KeyRow& key) const { return names.at(key.name_at, key.name_bytes); }
  Nanos time(Offset offset) const { return base + offset * kMicrosecond; }

  void clear() {
    servers.clear();
    commands.clear();
    errors.clear();
    clients.clear();
    keys.clear();
    events.clear();
    names.clear();
    whole_names.clear();
    health = {};
    earliest = INT32_MAX;
    latest = kNever;
    has_flush = false;
  }

  Nanos base = 0;               // The start of the tick.
  uint32_t weight = 1;          // How many events each stands for, where only slices of TLS are watched.
  Offset earliest = INT32_MAX;  // Of the events, or of when their bytes began.
  Offset latest = kNever;
  bool has_flush = false;
  std::vector<ServerRow> servers;
  std::vector<CommandRow> commands;
  std::vector<ErrorRow> errors;
  std::vector<ClientRow> clients;
  FixedRows<KeyRow, kMaxKeys> keys;
  FixedRows<KeyEvent, kMaxEvents> events;
  NameArena names;
  absl::flat_hash_map<uint64_t, std::string, Prehashed>
      whole_names;  // By the hash of a cut name. Only for a fleet.
  Health health;
};

}  // namespace keyheat
