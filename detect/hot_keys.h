// Gives a Tracker to each key that passes the gate, feeds the trackers, and evaluates them.
#pragma once

#include "detect/gate.h"
#include "detect/script_keys.h"

namespace keyheat {

class HotKeys {
 public:
  static constexpr size_t kMaxTrackers = 8192;

  HotKeys(const ServerStates& servers, const RoleHints& hints, FindingLog& log)
      : servers_(servers), hints_(hints), log_(log) {}

  void on_batch(const Batch& batch, const Merged& merged, Health& health);
  // Returns the scripts whose findings stand for those of their keys.
  std::vector<ScriptKeys> evaluate(const TickContext& context);
  void apply_rules();
  void forget_server(uint16_t server);

  template <typename Visit>
  void visit_trackers(Visit visit) const {
    for (const auto& [hash, tracker] : trackers_.all()) visit(tracker);
  }
  // Appends the worst, and returns how many more there are.
  size_t list(std::vector<Finding>& findings) const;

 private:
  Gate gate_of(const ServerState& server, double weight) const;
  void count_under_rules(const Batch& batch, const Merged& merged, Health& health);
  Tracker* admit(const Batch& batch, size_t row, const Merged& merged, Health& health);
  // `test` takes a tracker and its server.
  template <typename Test>
  void keep_if(Test test);

  const ServerStates& servers_;
  const RoleHints& hints_;
  FindingLog& log_;
  Followed<Tracker> trackers_;
  std::vector<size_t> trackers_by_server_ = std::vector<size_t>(Aggregates::kMaxServers);
  RuleCounters counters_;

  // For the batch at hand: by its servers, and then by its keys.
  std::vector<Gate> gates_;
  std::vector<const Rule*> rules_;
  std::vector<uint8_t> is_near_rule_;
  std::vector<Tracker*> replayed_to_;
  Selection events_;
};

}  // namespace keyheat
