// The running agent: capture threads, HTTP and push, around a main thread that waits for signals and events.
#pragma once

#include <list>
#include <optional>

#include "agent/capture_threads.h"
#include "agent/history_keeper.h"
#include "agent/questions.h"
#include "agent/rules_watcher.h"
#include "exporter/alertmanager.h"
#include "exporter/http_server.h"
#include "exporter/line_printer.h"
#include "fleet/agent/fleet_agent.h"

namespace keyheat {

struct AgentSetup {
  SourceOptions options;
  std::unique_ptr<Source> source;
  Listener listener;
  View view;
  Rules rules;
  std::vector<Url> alerts_urls;
  std::string
      external_url;  // Of the page, for links in alerts. If empty, it is made of the listener's address.
  PodNames::Options pods;  // With no node, servers and clients keep their addresses.
  std::optional<FleetSetup> fleet;
  HistoryOptions history;
};

class Agent {
 public:
  // Call before any other thread exists, since all must block the signals.
  static Descriptor catch_signals();

  Agent(AgentSetup setup, RulesWatcher& rules, Descriptor signals);

  // Returns on SIGTERM or SIGINT, and throws a Failure if capture breaks.
  void run();

 private:
  std::unique_ptr<FleetAgent> join_fleet();
  void serve();
  void wake();
  void publish_events();
  void reload(bool forced);
  void name_servers();
  void explain_silence();
  bool is_capturing();
  void annotate(Report& report);
  void on_findings_changed(FindingEvents events);
  Alerts alerts();

  AgentSetup setup_;
  RulesWatcher& rules_;
  Descriptor signals_;
  Descriptor wakeups_;
  std::mutex inbox_mutex_;  // For the next two, which other threads leave for the main one.
  std::string failure_;
  FindingEvents unpublished_;
  std::optional<PodNames> pods_;
  std::string why_no_pods_;
  std::unique_ptr<FleetAgent> fleet_;
  Hub hub_;
  Snapshots snapshots_;
  Questions questions_;
  EventLog events_;
  std::list<Alertmanager> alertmanagers_;
  LinePrinter printer_;
  HistoryKeeper history_;
};

}  // namespace keyheat
