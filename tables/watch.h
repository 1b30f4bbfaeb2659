// An open question about the traffic, such as who touches a key, and its exact answer so far.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <atomic>
#include <memory>
#include <mutex>

#include "core/name_policy.h"
#include "tables/counts.h"

namespace keyheat {

// All that is given must match. Names are as reports show them, real or masked.
struct WatchFilter {
  std::optional<std::string> key;
  std::optional<std::string> prefix;
  std::optional<std::string> pattern;
  std::optional<std::string> client;
  std::vector<Address> pod_addresses;  // Of the pods that `client` names.
  std::optional<CommandId> command;
  NamePolicy secret;  // For the masked ones.
};

// What one client did with one command and key.
struct WatchRow {
  uint64_t server = 0;  // Its id's hash.
  Address address;
  ClientInfo info;
  CommandId command = 0;
  std::optional<std::string> key;  // A stored name.
  uint64_t calls = 0;
  uint64_t errors = 0;
  uint64_t bytes_in = 0;
  uint64_t bytes_out = 0;
  Latency latency;
  Nanos max_latency = 0;
};

struct WatchRows {
  static constexpr size_t kMax = 10'000;

  void add(WatchRows&& other);

  absl::flat_hash_map<uint64_t, WatchRow, Prehashed> rows;
  uint64_t omitted_calls = 0;  // Of the rows that there was no room for.
};

// The workers add to it as each tick ends, and any thread may read it.
class Watch {
 public:
  // `from` and `until` are ends of ticks.
  Watch(WatchFilter filter, Nanos from, Nanos until)
      : filter_(std::move(filter)), from_(from), until_(until) {}

  const WatchFilter& filter() const { return filter_; }
  Nanos from() const { return from_; }
  Nanos until() const { return until_; }
  // It ends early if nobody has read it for this long.
  static constexpr Nanos kPatience = 10 * kSecond;
  bool is_over(Nanos now) const { return now >= until_ || is_abandoned(now); }
  bool is_abandoned(Nanos now) const { return now - read_at_ > kPatience; }

  void add(WatchRows&& rows) {
    const std::scoped_lock lock(mutex_);
    rows_.add(std::move(rows));
  }
  WatchRows read(Nanos now) {
    read_at_ = now;
    const std::scoped_lock lock(mutex_);
    return rows_;
  }

 private:
  const WatchFilter filter_;
  const Nanos from_;
  const Nanos until_;
  std::atomic<Nanos> read_at_ = from_;
  std::mutex mutex_;
  WatchRows rows_;
};

// Where workers find the open watches. Any thread may use it.
class Watches {
 public:
  void add(std::shared_ptr<Watch> watch);
  // Those that count the tick that starts `now`.
  std::vector<std::shared_ptr<Watch>> open_at(Nanos now);

 private:
  std::atomic<bool> is_empty_ = true;
  std::mutex mutex_;
  std::vector<std::shared_ptr<Watch>> all_;
};

}  // namespace keyheat
