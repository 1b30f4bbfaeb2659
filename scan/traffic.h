// Joins the scanned patterns with the traffic that agents have seen.
#pragma once

#include <map>
#include <set>

#include "core/name_policy.h"
#include "core/selector.h"
#include "scan/agent_history.h"
#include "scan/scanner.h"

namespace keyheat {

enum class Usage : uint8_t { kUnknown, kRead, kOnlyWritten, kIdle };

constexpr std::string_view usage_name(Usage usage) {
  return std::array{"unknown", "read", "only_written", "idle"}[static_cast<size_t>(usage)];
}

struct PatternTraffic {
  // An absence of reads is certain only if no copy of its keys is out of the agents' sight.
  Usage usage() const {
    return seen_usage == Usage::kRead || unwatched.empty() ? seen_usage : Usage::kUnknown;
  }

  std::optional<KeyCounts> counts;  // None where not even a zero is known.
  Usage seen_usage = Usage::kUnknown;
  std::set<std::string> unwatched;  // Replicas, or a scanned replica's primary.
};

struct Traffic {
  double seconds = 0;             // The shortest of the histories that were used.
  std::set<std::string> servers;  // The agents' labels that were used.
  std::map<std::string, PatternTraffic> patterns;
};

struct TrafficSources {
  std::vector<AgentHistory> histories;
  std::vector<NamePolicy> policies;  // Those under which the agents may show names.
  Selector servers{""};  // If not empty, it picks the agents' servers, in place of their addresses.
};

// Notes in `result` what it could not join.
Traffic join_traffic(const TrafficSources& sources, ScanResult& result);

}  // namespace keyheat
