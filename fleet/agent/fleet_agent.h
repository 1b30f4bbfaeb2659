// The agent as a member of a fleet: counts and invalidations go out, and verdicts come back as findings.
#pragma once

#include "detect/observer.h"
#include "fleet/agent/fleet_findings.h"
#include "fleet/agent/key_reporter.h"
#include "fleet/agent/write_tap.h"
#include "fleet/store/member.h"

namespace keyheat {

struct FleetSetup {
  FleetAddress address;
  Selector servers;
};

class FleetAgent final : public Observer, private HotSetListener {
 public:
  struct Agent {
    Side side;
    bool names_pods;
    NamePolicy names;
    Rules rules;
    std::optional<std::string> rules_file;  // Its content.
    std::function<void()> on_events;        // Called on another thread.
  };

  // Throws a Failure if the rules are too many for a fleet.
  FleetAgent(FleetSetup setup, Agent agent);

  std::unique_ptr<EventSink> wrap(EventSink& recorder, bool is_sampled) override;
  void on_batch(const Batch& batch, const Merged& merged) override;
  void on_tick(const Tick& tick, const Analysis& analysis) override;

  // For the main thread.
  void on_rules_file(const std::string& content, const Rules& rules);
  void log_changes();
  FindingEvents take_events();

  // For any thread.
  Findings findings();
  // Adds the fleet's findings, warnings and metrics.
  void add_to(Report& report);
  const std::string& label() const { return label_; }

 private:
  void on_hot(const HotKey& key, Nanos clock_offset) override;
  void on_cold(const std::string& key) override;
  void on_trust(Nanos until) override { trusted_until_ = until; }
  Member::Options member_options();
  void use(const Rules& rules);
  void use_stored(const StoredRules& stored);
  std::string error();
  void add_metrics(Report& report);
  template <typename Change>
  void change_findings(Change change);

  FleetServers servers_;
  FleetAddress address_;
  const std::string label_;
  const Side side_;
  const std::function<void()> on_events_;
  ReportBuffer buffer_;
  RulesSync stored_rules_;
  std::atomic<bool> watches_servers_ = false;
  std::atomic<Nanos> evaluated_until_ = 0;
  std::atomic<Nanos> trusted_until_ = 0;
  std::atomic<int64_t> rules_version_ = 0;

  Invalidator invalidator_{buffer_};
  LongNames long_names_;

  std::mutex reporter_mutex_;  // The analysis thread takes it, so nothing slow happens under it.
  KeyReporter reporter_;

  std::mutex findings_mutex_;
  FleetFindings findings_;
  std::string rules_error_;

  std::optional<std::string> file_;
  std::optional<std::string> logged_error_;
  Nanos logged_at_ = 0;

  std::unique_ptr<Member> member_;  // Last, since its threads use the rest.
};

}  // namespace keyheat
