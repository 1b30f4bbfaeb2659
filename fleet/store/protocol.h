// The messages between members and the store's script. Names are raw here and escaped in the JSON.
#pragma once

#include <array>
#include <compare>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

#include "core/key_name.h"
#include "core/measure.h"
#include "core/time.h"

namespace keyheat {

using StoreJson = nlohmann::json;
// Milliseconds on the clock of one shard of the store.
using StoreTime = int64_t;

// fleet/store/fleet.lua has these three too, and kClusterShards.
inline constexpr int kStoreFormat = 1;
inline constexpr size_t kMaxHotKeys = 131072;
inline constexpr StoreTime kForever = 8'000'000'000'000;

inline constexpr size_t kMaxFleetKeyBytes = kMaxLongNameBytes;
// Every key and channel in the store starts with this.
inline constexpr std::string_view kStorePrefix = "keyheat:";
// It labels a member's connections in the store's CLIENT LIST.
inline constexpr std::string_view kFleetClientName = "keyheat-fleet";

// The text of fleet/store/fleet.lua.
std::string_view store_script();

struct HotKey {
  bool is_counted() const { return threshold > 0; }

  std::string key;
  StoreTime since = 0;
  StoreTime pinned_until = 0;
  // The rest is unset for a key that is only pinned.
  std::string measure;
  std::string reason;
  std::string rule;
  double value = 0;
  double threshold = 0;
  StoreTime last = 0;
  StoreTime held_until = 0;
};

// A shard numbers its events, and starts a new epoch when it finds itself empty.
struct Position {
  int64_t epoch = 0;
  int64_t seq = 0;
};

struct RulesVersion {
  int64_t number = -1;  // -1 for none, and 0 for the built-in rules.
  StoreTime set_at = 0;

  auto operator<=>(const RulesVersion&) const = default;
};

struct StoredRules {
  RulesVersion version;
  std::string yaml;
  std::string limits;  // The thresholds in the JSON form that the script reads.
  std::string files;   // Digests of the agents' files that were published.
};

struct ShardStatus {
  StoreTime now = 0;
  Position position;
  RulesVersion rules;
  bool doubt = true;
  bool watched = false;  // An agent watches the fleet's servers.
  bool full = false;
  uint64_t dropped = 0;
  std::string side;
};

inline constexpr std::array<std::string_view, 4> kEventNames{"hot", "cold", "invalidate", "flush"};

struct FleetEvent {
  enum class Kind : uint8_t { kHot, kCold, kInvalidate, kFlush };

  Kind kind = Kind::kHot;
  std::vector<HotKey> keys;  // Only a hot event has more than their names.
  std::string shard;         // Empty if it has no position.
  Position position;
};

// None if the message is not a valid event, or is from a fleet of the same name in another database. (Pub/Sub
// channels are shared by all databases.)
std::optional<FleetEvent> read_event(std::string_view message, int database);

// These throw on a reply of the wrong shape.
uint64_t read_dropped(const StoreJson& reply);
ShardStatus read_status(const StoreJson& reply);
StoredRules read_rules(const StoreJson& reply);
std::vector<HotKey> read_keys(const StoreJson& reply);

StoreJson copy_rules_request(const StoredRules& rules);
StoreJson restore_request(const std::vector<const HotKey*>& keys);

}  // namespace keyheat
