// The asking side of a watch: it polls for the answer, and lays it out as text.
#pragma once

#include <functional>

#include "exporter/json.h"

namespace keyheat::ui {

// Puts a question to an agent, or to a capture of one's own. Throws a Failure if it gets no answer.
using Ask = std::function<Json(const Json& question)>;

// By name: key, prefix, pattern, client, command or server.
using WatchTerms = std::map<std::string, std::string>;

class WatchSession {
 public:
  WatchSession(const WatchTerms& terms, double seconds, KeyNames names);

  // All that has been counted. The first call opens the watch. Throws a Failure if it is refused.
  Json poll(const Ask& ask);

 private:
  Json question_;
};

// The totals by client and by command, and the busiest `top` rows.
std::string watch_text(const Json& answer, size_t top);

}  // namespace keyheat::ui
