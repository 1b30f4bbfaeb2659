// A finding: one episode of one reason about one subject, with its evidence.
#pragma once

#include <algorithm>
#include <optional>
#include <tuple>
#include <vector>

#include "core/pod.h"
#include "detect/reason.h"
#include "parser/events.h"

namespace keyheat {

enum class Subject : uint8_t { kKey, kPattern, kSlot, kCommand, kScript, kChannel, kClient, kServer };
enum class Severity : uint8_t { kInfo, kWarning, kCritical };

constexpr std::string_view subject_name(Subject subject) {
  constexpr std::array kNames{"key", "pattern", "slot", "command", "script", "channel", "client", "server"};
  return kNames[static_cast<size_t>(subject)];
}

// What the traffic shows a key to be.
enum class KeyRole : uint8_t { kUnknown, kQueue, kLock, kCounter, kSession, kCache };

constexpr std::string_view role_name(KeyRole role) {
  constexpr std::array kNames{"unknown", "queue", "lock", "counter", "session", "cache"};
  return kNames[static_cast<size_t>(role)];
}

constexpr std::string_view severity_name(Severity severity) {
  constexpr std::array kNames{"info", "warning", "critical"};
  return kNames[static_cast<size_t>(severity)];
}

// What a detector keeps up to date while a finding lasts. It adds the rest when the finding is listed.
struct Episode {
  const ReasonInfo& info() const { return info_of(reason); }
  bool is_hot() const { return info().kind() == Kind::kHot; }
  bool is_big() const { return info().kind() == Kind::kBig; }
  double excess() const { return value / threshold; }
  // Takes one more measurement that is over the threshold.
  void extend(double measured, Nanos time) {
    value = std::max(value, measured);
    last_seen = std::max(last_seen, time);
  }

  Reason reason = Reason::kQps;
  Severity severity = Severity::kInfo;
  bool estimated = false;    // Scaled up from samples.
  bool lower_bound = false;  // Of a size.
  double value = 0;          // The peak.
  double threshold = 0;
  Nanos first_seen = 0;
  Nanos last_seen = 0;
  Nanos lead_time = 0;  // How long before `first_seen` the load began that then reached the threshold.
};

// As last measured. A size that is not exact is a lower bound.
struct KeySize {
  uint64_t bytes = 0;
  uint64_t elements = 0;
  KeyType type = KeyType::kUnknown;
  bool exact_bytes = false;
  bool exact_elements = false;
};

// What keeps a server busy. With no command, it is the server's own stall.
struct Cause {
  std::string_view command;
  std::string script;              // A SHA-1 or a function's name.
  std::optional<std::string> key;  // Where one has most of the time.
};

// The slow finding that a server's other clients wait for most.
struct Wait {
  Cause cause;
  double share = 0;  // Of their latency, that is spent waiting for any.
};

// Over a slow finding's episode.
struct SlowSums {
  Cause cause;
  uint64_t calls = 0;
  double seconds = 0;
  uint64_t waiting_commands = 0;  // Of other connections.
  double waiting_seconds = 0;     // Added up over those.
};

struct Finding : Episode {
  static constexpr size_t kMaxOfAKind = 1000;

  struct ClientShare {
    uint64_t id = 0;  // Of its address and name.
    Address address;
    ClientInfo info;
    double share = 0;
    Nanos seen_at = 0;  // Its last use of the subject.
  };
  struct CommandShare {
    std::string_view command;
    double share = 0;
  };
  struct Point {
    Nanos time = 0;
    double value = 0;
  };

  // In elements a second.
  struct Queue {
    double in = 0;
    double out = 0;
    std::vector<ClientShare> producers;
    std::vector<ClientShare> consumers;
  };
  // How a key is used. The shares are of its accesses, unless they say otherwise.
  struct Usage {
    KeyRole role = KeyRole::kUnknown;
    double writes = 0;  // A script's access is not known to be one.
    double scripts = 0;
    double expiries = 0;
    double tries = 0;         // With SET NX,
    double failed_tries = 0;  // and of those, the ones that found it held.
    double empty_polls = 0;   // Pops that did not block, and got nothing.
    std::optional<Queue> queue;
  };

  bool is_of_key() const { return subject == Subject::kKey; }
  bool has_key() const { return subject == Subject::kKey || (slow && slow->cause.key); }
  // Who causes it now, or else who did over the episode.
  const std::vector<ClientShare>& clients() const {
    return current_clients.empty() ? episode_clients : current_clients;
  }
  // The first of clients(), except that among near equals the episode's order decides, which changes seldom.
  const ClientShare* leading_client() const;

  Subject subject = Subject::kKey;
  std::string server;
  Pod server_pod;
  std::string
      name;  // A stored name: a key's, a channel's, a slow call's leading key's, or one with a slot's tag.
  uint64_t id = 0;  // A hash of the server and the subject.
  std::string pattern;
  std::string rule;
  std::string own_advice;     // Of the user's rule for the key.
  std::string_view ended_by;  // Empty while it lasts.

  std::vector<ClientShare> episode_clients;  // Both are largest first.
  std::vector<ClientShare> current_clients;  // Only while a live finding is over its threshold.
  std::vector<CommandShare> commands;
  Usage usage;
  double bytes_per_access = 0;
  std::vector<Point> history;

  std::optional<SlowSums> slow;
  std::optional<Wait> waits_for;  // Of a hot key.

  // Of a subject that is neither a key nor slow.
  std::string script;
  std::vector<std::string> keys;  // The stored names of a script's hot keys.
  ErrorClass error = 0;
  double miss_share = 0;  // Of a pattern's reads.
  double fan_out = 0;     // A channel's deliveries for each message. 0 if no publisher was seen.

  // Of a big key.
  std::optional<KeySize> size;
  std::string module_type;  // In place of the size's type.
  Database database = kUnknownDatabase;
  SizeObservation::Expiry expiry = SizeObservation::Expiry::kUnknown;
  bool growing = false;
  bool is_mostly_overhead = false;  // Its memory is far beyond its elements, as only a scan can see.
};

inline const Finding::ClientShare* Finding::leading_client() const {
  for (const ClientShare& earlier : episode_clients) {
    const auto now = std::ranges::find(current_clients, earlier.id, &ClientShare::id);
    if (now != current_clients.end() && now->share >= 0.75 * current_clients.front().share) return &*now;
  }
  return clients().empty() ? nullptr : &clients().front();
}

// Higher is worse: by severity, then slow and storm before hot before big, then by how far past its
// threshold.
inline auto rank_of(const Episode& episode) {
  return std::tuple(episode.severity, !episode.is_big(), !episode.is_hot(), episode.excess());
}

inline bool is_worse(const Finding& a, const Finding& b) {
  if (rank_of(a) != rank_of(b)) return rank_of(a) > rank_of(b);
  return std::tie(a.server, a.name, a.pattern, a.error, a.reason, a.first_seen) <
         std::tie(b.server, b.name, b.pattern, b.error, b.reason, b.first_seen);
}

// What to do about a finding. It has no name and no measurement, so it is stable and needs no masking.
struct Advice {
  std::string text() const { return lead + remedy + rest; }
  const std::string& first_step() const { return remedy.empty() ? lead : remedy; }

  std::string_view code;
  std::string lead;
  std::string remedy;  // The few words that name the first thing to try; empty if none leads.
  std::string rest;
};
Advice advice_for(const Finding& finding);
Advice slow_advice(const Cause& cause);
Advice load_advice(const Finding& finding);

}  // namespace keyheat
