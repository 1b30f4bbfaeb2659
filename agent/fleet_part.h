// The agent's shard in a fleet: batches go out as counts and invalidations, and verdicts come back as
// findings.
#pragma once

#include "agent/hub.h"
#include "exporter/metrics.h"
#include "fleet/agent/fleet_findings.h"
#include "fleet/agent/invalidator.h"
#include "fleet/agent/picker.h"
#include "fleet/store/member.h"

namespace keyheat {

struct FleetSetup {
  FleetAddress address;
  Selector servers;
};

class FleetPart final : public Observer, private HotSetListener {
 public:
  struct Agent {
    Side side;
    double sample;
    NamePolicy names;
    Rules rules;
    std::optional<std::string> rules_file;  // Its content.
    std::function<void()> on_events;        // Called on another thread.
  };

  // Throws a Failure if the rules are too many for a fleet.
  FleetPart(FleetSetup setup, Agent agent);

  void on_batch(const Batch& batch, const Merged& merged) override;
  void on_tick(const Tick& tick, const Analysis& analysis) override;

  // For the main thread.
  void on_rules_file(const std::string& content, const Rules& rules);
  void log_changes();
  std::vector<Finding> take_events();

  // For any thread.
  Findings findings();
  void add_to(Report& report);
  std::vector<AgentMetrics::Other> metrics();
  const std::string& label() const { return label_; }

 private:
  void on_hot(const HotKey& key, Nanos clock_offset) override;
  void on_cold(const std::string& key) override;
  void on_trust(Nanos until) override { trusted_until_ = until; }
  Member::Options member_options();
  void use(const Rules& rules);
  void use_stored(const StoredRules& stored);
  std::string error();

  const FleetSetup setup_;
  const std::string label_;
  const Side side_;
  const std::function<void()> on_events_;
  ReportBuffer buffer_;
  RulesSync stored_rules_;
  std::atomic<bool> watches_servers_ = false;
  std::atomic<Nanos> judged_until_ = 0;
  std::atomic<Nanos> trusted_until_ = 0;
  std::atomic<int64_t> rules_version_ = 0;

  std::mutex traffic_mutex_;  // Workers take it, so nothing slow happens under it.
  Picker picker_;
  Invalidator invalidator_;
  FleetServers servers_;

  std::mutex findings_mutex_;
  FleetFindings findings_;
  std::string rules_error_;

  std::optional<std::string> file_;
  std::optional<std::string> logged_error_;
  Nanos logged_at_ = 0;

  std::unique_ptr<Member> member_;  // Last, since its threads use the rest.
};

}  // namespace keyheat
