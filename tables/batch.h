// What one worker has counted since its last batch: small enough to stay in its core's cache.
#pragma once

#include <vector>

#include "core/fixed_rows.h"
#include "core/health.h"
#include "core/measure.h"
#include "core/name_arena.h"
#include "tables/counts.h"

namespace keyheat {

struct Batch {
  static constexpr size_t kMaxKeys = 4096;
  static constexpr size_t kMaxEvents = 16384;
  static constexpr size_t kMaxClients = 4096;
  static constexpr size_t kMaxServers = 1024;
  static constexpr size_t kMaxOtherRows = 4096;  // Of errors, of channels and of scripts.
  static constexpr size_t kMaxTimings = 8192;
  static constexpr uint16_t kNoKey = UINT16_MAX;

  // Microseconds from `base`.
  using Offset = int32_t;
  static constexpr Offset kNever = INT32_MIN;

  struct ServerRow {
    ServerId id;
    uint64_t hash = 0;
    uint64_t encrypted_bytes = 0;
    uint64_t missing_replies = 0;
    Nanos min_latency = INT64_MAX;        // Of the calls that are known to be cheap,
    uint64_t cheap_calls = 0;             // which were this many.
    Nanos min_other_latency = INT64_MAX;  // Of the calls that are not.
    uint32_t overtaken_calls = 0;         // Answered after calls that one thread could not have run first.
  };

  // Replies of one server with no silence between them.
  struct Burst {
    Nanos begin = 0;
    Nanos end = 0;
    // Of its cheap calls that were waiting before it began.
    Nanos first_sent_at = INT64_MAX;
    Latency waiting;
    Nanos max_cost = 0;
    uint16_t server = 0;
    bool has_fork = false;
  };

  // Calls that can be expected to cost the same.
  struct CallKind {
    uint64_t source = 0;  // A hash of the server, client, command and script.
    uint64_t call = 0;    // Of those, and the key.
  };

  // A call that may be slow, and was waiting before the burst of its reply began.
  struct Suspect {
    CallKind kind;
    Nanos sent_at = 0;
    Nanos answered_at = 0;
    Nanos max_cost = 0;
    uint32_t first_name = 0;  // In `suspect_names`: its script, and then its keys.
    uint16_t server = 0;
    uint16_t client = 0;
    CommandId command = 0;
    uint16_t keys = 0;
  };
  struct Name {
    uint32_t at = 0;
    uint16_t bytes = 0;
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
    uint16_t client = 0;
    CommandId command = 0;
    ErrorClass error = 0;
  };

  // One client's messages to a channel, or all that the channel's subscribers got.
  struct ChannelRow {
    ChannelCounts counts;
    uint64_t hash = 0;  // Of the server and the name.
    Name name;
    uint16_t server = 0;
    uint16_t client = 0;
    CommandId command = 0;
  };

  struct ClientRow {
    ClientCounts counts;
    uint16_t server = 0;
    Client client;
    Latency latency;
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
    uint16_t hits = 0;
    uint16_t misses = 0;
    uint16_t name_bytes = 0;
    uint16_t server = 0;

    KeyCounts counts(double batch_weight) const {
      return {accesses, writes, hits, misses, bytes_in, bytes_out, accesses * (batch_weight - 1)};
    }
    PerMeasure<int64_t> load() const {
      return {{accesses, static_cast<int64_t>(bytes_in + bytes_out), misses}};
    }
  };

  // One event of one key, in the order seen. The detectors replay those of the few keys that they follow.
  struct KeyEvent {
    Offset time = 0;
    uint32_t bytes = 0;
    SizeObservation observation;
    uint32_t script = 0;    // As in Access.
    uint16_t key = kNoKey;  // kNoKey is a flush; an unknown `database` then means all.
    uint16_t client = 0;
    CommandId command = 0;
    Database database = kUnknownDatabase;
    uint16_t seconds = 1;
    Op op = Op::kNone;
    Outcome outcome = Outcome::kNone;

    bool is_miss() const { return outcome == Outcome::kMiss; }
    PerMeasure<uint32_t> load() const { return {{op != Op::kNone ? 1U : 0U, bytes, is_miss() ? 1U : 0U}}; }
  };

  std::string_view name(const KeyRow& key) const { return names.at(key.name_at, key.name_bytes); }
  std::string_view name(Name of) const { return names.at(of.at, of.bytes); }
  bool has(Outcome outcome) const { return (outcomes >> static_cast<unsigned>(outcome) & 1) != 0; }
  bool has_scan() const { return std::ranges::any_of(clients, &Client::is_scan, &ClientRow::client); }
  // Of a key's row, weighted.
  Load load(size_t row) const {
    Load weighted;
    weighted.add(keys[row].load(), weight);
    return weighted;
  }
  Nanos time(Offset offset) const { return base + offset * kMicrosecond; }

  void clear() {
    servers.clear();
    commands.clear();
    errors.clear();
    channels.clear();
    scripts.clear();
    clients.clear();
    keys.clear();
    events.clear();
    names.clear();
    bursts.clear();
    suspects.clear();
    suspect_names.clear();
    quick_calls.clear();
    health = {};
    earliest = INT32_MAX;
    latest = kNever;
    outcomes = 0;
    has_flush = has_additions = has_script_keys = false;
  }

  Nanos base = 0;     // The start of the tick.
  double weight = 1;  // How many events each stands for, under --sample or in the sample windows of TLS.
  Offset earliest = INT32_MAX;  // Of the events, or of when their bytes began.
  Offset latest = kNever;
  unsigned outcomes = 0;  // A bit for each that an event has.
  bool has_script_keys = false;
  bool has_flush = false;
  bool has_additions = false;  // To collections.
  std::vector<ServerRow> servers;
  std::vector<CommandRow> commands;
  std::vector<ErrorRow> errors;
  std::vector<ChannelRow> channels;
  std::vector<Name> scripts;  // Those that ran.
  std::vector<ClientRow> clients;
  std::vector<Burst> bursts;
  std::vector<Suspect> suspects;
  std::vector<Name> suspect_names;
  std::vector<CallKind> quick_calls;  // A sample of those that could have been slow, and were not.
  FixedRows<KeyRow, kMaxKeys> keys;
  FixedRows<KeyEvent, kMaxEvents> events;
  NameArena names;
  Health health;
};

}  // namespace keyheat
