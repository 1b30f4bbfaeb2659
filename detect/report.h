// Everything that is known at one moment, ready to be shown.
#pragma once

#include "capture/encrypted_traffic.h"
#include "core/failure.h"
#include "core/health.h"
#include "detect/busy_time.h"
#include "detect/finding_log.h"
#include "detect/rules.h"
#include "detect/timeline.h"

namespace keyheat {

struct Findings {
  std::vector<Finding> current;  // Worst first. For a file, also the hot and slow ones that have cooled.
  size_t omitted = 0;
};

struct Report {
  struct Request {
    bool operator==(const Request&) const = default;
    // What the page and `top` need: the timeline, and fewer keys of each server the more servers there are.
    static Request for_views() { return {.with_timeline = true}; }
    // What history keeps of each minute.
    static Request for_history() {
      return {.with_timeline = true, .rows_in_all = 90, .max_big = 20, .with_ended = false};
    }

    std::optional<size_t> top;  // How many keys, patterns and clients of each server.
    bool with_timeline = false;
    size_t rows_in_all = 300;  // With no `top`, the servers share this many.
    size_t max_big = Finding::kMaxOfAKind;
    bool with_ended = true;
  };
  // A metric of the agent itself: a counter if its name ends in _total, or else a gauge.
  struct Metric {
    std::string_view name;  // Without the prefix.
    std::string_view help;
    double value = 0;
  };
  struct ServerReport : ServerSummary {
    std::shared_ptr<const RuleSet> rules;
    std::vector<KeySummary> found_keys;  // Those with a finding, whether or not they lead.
    TimeLimit time_limit = TimeLimit::kNone;
  };

  std::vector<ServerReport> servers;
  Findings findings;
  std::deque<Finding> ended;  // Latest first.
  Health health;              // Since the start.
  Health health_in_span;
  Nanos from = 0;
  Nanos to = 0;
  Timeline::Snapshot timeline;  // Empty unless it was requested.

  // Of the agent, not of the traffic.
  Side side = Side::kServer;
  double sample = 1;
  std::string source;
  std::string scope;
  size_t connections = 0;
  std::vector<Diagnostic> warnings;
  std::vector<UnreadTraffic> unread;
  std::vector<Metric> metrics;
};

}  // namespace keyheat
