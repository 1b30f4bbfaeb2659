// An agent's traffic by pattern, as /api/v1/patterns gives it.
#pragma once

#include <string>
#include <vector>

#include "tables/counts.h"

namespace keyheat {

struct AgentHistory {
  struct Row {
    std::string server;
    std::string pattern;  // As the agent shows it, which may be masked.
    KeyCounts counts;
  };

  std::string host;  // The agent's, as in a URL.
  double seconds = 0;
  bool is_complete = false;  // If not, a pattern that is absent may still have had traffic.
  std::vector<Row> rows;
};

// Throws a Failure if `json` is anything else.
AgentHistory parse_agent_history(const std::string& json);

}  // namespace keyheat
