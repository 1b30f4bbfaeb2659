// A verdict on one key for one reason, with its evidence.
#pragma once

#include <optional>
#include <vector>

#include "core/pod.h"
#include "parser/events.h"

namespace keyheat {

enum class Reason : uint8_t {
  kQps,
  kShare,
  kBandwidth,
  kMisses,
  kRule,
  kStringBytes,
  kTotalBytes,
  kElements
};
inline constexpr size_t kHotReasons = 5;
inline constexpr size_t kBigReasons = 3;

enum class Severity : uint8_t { kInfo, kWarning, kCritical };

constexpr std::string_view reason_name(Reason reason) {
  constexpr std::array kNames{"qps",  "share",        "bandwidth",   "misses",
                              "rule", "string_bytes", "total_bytes", "elements"};
  return kNames[static_cast<size_t>(reason)];
}

constexpr std::string_view severity_name(Severity severity) {
  constexpr std::array kNames{"info", "warning", "critical"};
  return kNames[static_cast<size_t>(severity)];
}

// As last measured. A size that is not exact is a lower bound.
struct KeySize {
  uint64_t bytes = 0;
  uint64_t elements = 0;
  KeyType type = KeyType::kUnknown;
  bool exact_bytes = false;
  bool exact_elements = false;
};

struct Finding {
  static constexpr size_t kMaxOfAKind = 1000;

  struct ClientShare {
    Address address;
    ClientInfo info;
    double share = 0;
    Nanos seen_at = 0;  // Its last use of the key.
  };
  struct CommandShare {
    std::string_view command;
    double share = 0;
  };
  struct Point {
    Nanos time = 0;
    double value = 0;
  };

  bool is_hot() const { return reason <= Reason::kRule; }
  std::string_view kind() const { return is_hot() ? "hot" : "big"; }
  double excess() const { return value / threshold; }

  Reason reason = Reason::kQps;
  Severity severity = Severity::kInfo;
  std::string server;
  Pod server_pod;
  std::string key;  // A stored name.
  uint64_t key_hash = 0;
  std::string pattern;
  std::string rule;
  double value = 0;  // The peak.
  double threshold = 0;
  bool estimated = false;    // Scaled up from samples.
  bool lower_bound = false;  // Of a size.
  Nanos first_seen = 0;
  Nanos last_seen = 0;
  std::string_view ended_by;  // Empty while it lasts.

  std::vector<ClientShare> clients;
  std::vector<CommandShare> commands;
  double write_share = 0;
  double bytes_per_access = 0;
  std::vector<Point> history;

  std::optional<KeySize> size;
  std::string module_type;  // In place of the size's type.
  Database database = kUnknownDatabase;
  SizeObservation::Expiry expiry = SizeObservation::Expiry::kUnknown;
  bool growing = false;
};

// Worst first: by severity, then by how far past its threshold.
inline bool is_worse(const Finding& a, const Finding& b) {
  const auto rank = [](const Finding& finding) {
    return std::tuple(finding.severity, finding.is_hot(), finding.excess());
  };
  if (rank(a) != rank(b)) return rank(a) > rank(b);
  return std::tie(a.server, a.key, a.reason) < std::tie(b.server, b.key, b.reason);
}

// What to do about it, in a sentence or two.
std::string advice_for(const Finding& finding);
// The few words of the advice that name its first remedy; empty if none leads.
std::string remedy_for(const Finding& finding);

}  // namespace keyheat
