// One server's time, by whatever took it.
#pragma once

#include <absl/container/node_hash_map.h>

#include <map>

#include "tables/patterns.h"

namespace keyheat {

// What a call was, and whose.
struct CallNames {
  struct Key {
    std::string name;  // A stored name.
    uint64_t hash = 0;
  };

  CommandId command = 0;
  std::string script;
  std::vector<Key> keys;  // They share its time evenly.
  Client client;
};

// Over the report's span. Each list is longest first.
struct TimeSummary {
  struct Row {
    uint64_t id = 0;   // Of a key or a client.
    std::string name;  // Of anything but a client.
    Client client;
    Nanos time = 0;
  };
  using Rows = std::vector<Row>;

  static Nanos of(const Rows& rows, uint64_t id) {
    const auto found = std::ranges::find(rows, id, &Row::id);
    return found == rows.end() ? 0 : found->time;
  }
  static Nanos of(const Rows& rows, std::string_view name) {
    const auto found = std::ranges::find(rows, name, &Row::name);
    return found == rows.end() ? 0 : found->time;
  }

  Rows commands;
  Rows commands_in_all;  // Since the server was found.
  Rows scripts;
  Rows keys;
  Rows patterns;
  Rows clients;
  Nanos unattributed = 0;
  Nanos unattributed_in_all = 0;
};

class ServerTime {
 public:
  static constexpr size_t kMaxRows = 1024;  // Of each list.
  static constexpr size_t kMaxRowsInAll = 8192;

  // Past `room` rows, a list forgets its lighter half.
  void add(const CallNames& call, Nanos time, const Patterns& patterns, TimeBucket bucket, size_t room);
  void add_unattributed(Nanos time, TimeBucket bucket) {
    unattributed_.at(bucket) += time;
    unattributed_in_all_ += time;
  }
  void forget_idle(TimeBucket now);
  TimeSummary summary(const Patterns& patterns, TimeBucket now) const;

 private:
  struct Tally {
    TimeSummary::Row row;
    Windowed<Nanos> time;
  };
  using List = absl::node_hash_map<uint64_t, Tally, Prehashed>;

  static void add(List& list, TimeSummary::Row row, TimeBucket bucket, size_t room);
  static TimeSummary::Rows rows_of(const List& list, TimeBucket now);

  std::map<CommandId, Nanos> commands_in_all_;
  List commands_;
  List scripts_;
  List keys_;
  List patterns_;  // Each is named by one of its keys, since patterns merge as time goes.
  List clients_;
  Windowed<Nanos> unattributed_;
  Nanos unattributed_in_all_ = 0;
};

}  // namespace keyheat
