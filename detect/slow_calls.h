// Slow findings: the commands and scripts that take much of a server's time, and single stalls.
#pragma once

#include <deque>
#include <map>

#include "detect/attribution.h"
#include "detect/open_episode.h"
#include "detect/server_state.h"
#include "detect/silences.h"
#include "detect/tick.h"

namespace keyheat {

class SlowCalls {
 public:
  static constexpr size_t kMaxSubjects = 1000;
  static constexpr size_t kMaxSubjectsOfServer = 100;

  SlowCalls(ServerStates& servers, FindingLog& log) : servers_(servers), log_(log) {}

  // `unexplained` is the server's own stall, unless it may have been busy with calls that were not seen.
  void on_silence(uint16_t server, const Silence& silence, Nanos unexplained, bool is_partial);
  // Also tells each server what its clients are waiting for.
  void on_tick(const Tick& tick, Health& health);
  void apply_rules();
  void forget_server(uint16_t server);
  void list(std::vector<Finding>& findings) const;

 private:
  static constexpr size_t kMaxClients = 32;

  struct Sums {
    Sums& operator+=(const Sums& other);

    Nanos time = 0;
    uint64_t calls = 0;
    Nanos own_latency = 0;
    Latency waiting;  // Of other calls, on its account.
  };
  // The calls that ended in one tick.
  struct Step {
    Nanos begin = 0;
    Nanos end = 0;
    Sums sums;
  };
  // Who made some calls, and on which keys.
  struct Evidence {
    void add(const CallNames* call, const Sums& added, Nanos time);
    void add(const Evidence& other);
    void add_key(const std::string& name, Nanos time);
    // The key that has most of the time, if any.
    const std::string* leading_key() const;

    Sums sums;
    Attribution attribution{kMaxClients};
    std::vector<std::pair<std::string, Nanos>> keys;  // The heaviest few.
  };
  struct OpenFinding : OpenEpisode {
    Evidence evidence;
    std::vector<Finding::Point> history;
    bool is_extended = true;  // Since the last tick.
    bool is_announced = false;
  };
  // A command or a script, or the server itself.
  struct Culprit {
    Sums in_window() const;

    uint16_t server = 0;
    Subject subject = Subject::kServer;
    CommandId command = 0;
    std::string script;
    std::deque<Step> steps;                          // Of the window.
    std::deque<Nanos> stalls;                        // When the latest few ended.
    std::deque<std::pair<Nanos, Evidence>> seconds;  // Of the window, by when each began.
    Baseline usual_share;                            // Of the server's time.
    Nanos seen_at = 0;
    std::optional<OpenFinding> share;
    std::optional<OpenFinding> stall;
  };
  using Culprits = std::map<uint64_t, Culprit>;

  // In slow_calls.cc: adding calls up.
  Culprit* find_or_add(uint16_t server, const CallNames* call, Nanos now);
  void add(Culprit& culprit, const CallNames* call, const Sums& sums, Nanos end);
  void find_waits();

  // In slow_findings.cc: their life cycle.
  void on_stall(Culprit& culprit, const CallNames* call, const Sums& sums, Nanos end);
  void check_share(Culprit& culprit, Nanos end);
  void review(Culprits::value_type& entry, std::optional<OpenFinding>& open, Nanos now);
  Severity severity(const Culprit& culprit, const OpenFinding& open) const;
  void end(Culprits::value_type& entry, std::optional<OpenFinding>& open, std::string_view cause);
  Finding finding(const Culprits::value_type& entry, const OpenFinding& open, bool is_live) const;
  Cause cause_of(const Culprit& culprit, const Evidence& evidence) const;
  static Evidence recent(const Culprit& culprit, size_t seconds);

  ServerStates& servers_;
  FindingLog& log_;
  Culprits culprits_;
  uint64_t refused_ = 0;  // Calls of subjects that there was no room for.
};

}  // namespace keyheat
