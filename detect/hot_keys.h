// Gives a Tracker to each key that passes the gate, feeds the trackers, and evaluates them.
#pragma once

#include "detect/gate.h"
#include "detect/tracker.h"

namespace keyheat {

class HotKeys {
 public:
  static constexpr size_t kMaxTrackers = 8192;

  HotKeys(const ServerStates& servers, FindingLog& log) : servers_(servers), log_(log) {}

  void on_batch(const Batch& batch, const Merged& merged, Health& health);
  void evaluate(const TickContext& context);
  void apply_rules();
  void forget_server(uint16_t server);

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
