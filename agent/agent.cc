// The main thread's loop.
#include "agent/agent.h"

#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <sys/utsname.h>

#include <csignal>

#include "agent/web.h"
#include "exporter/metrics.h"

namespace keyheat {
namespace {

constexpr Nanos kRulesPeriod = 250 * kMillisecond;
constexpr Nanos kStalled = 30 * kSecond;
constexpr Nanos kSilenceToExplain = 3 * kSecond;

std::string host_name() {
  utsname system{};
  uname(&system);
  return escape(system.nodename);
}

}  // namespace

Descriptor Agent::catch_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGTERM, SIGINT, SIGHUP}) sigaddset(&signals, number);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  (void)std::signal(SIGPIPE, SIG_IGN);
  return Descriptor(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
}

Agent::Agent(AgentSetup setup, RulesWatcher& rules, Descriptor signals)
    : setup_(std::move(setup)),
      rules_(rules),
      signals_(std::move(signals)),
      wakeups_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      fleet_(join_fleet()),
      hub_({true, setup_.options.side, setup_.options.sample}, setup_.rules, setup_.options.feeds,
           [this] { wake(); }),
      printer_(events_) {
  if (!setup_.pods.node.empty()) {
    try {
      setup_.pods.cgroup_root = setup_.source->cgroup_root();
      setup_.view.pods = &pods_.emplace(setup_.pods, [this] { wake(); });
    } catch (const Failure& failure) {
      why_no_pods_ = failure.what();
      log("cannot name pods: {}; going on with addresses", why_no_pods_);
    }
  }
  if (fleet_) {
    hub_.add(*fleet_);
    hub_.serve_fleet();
  }
  for (Url& url : setup_.alerts_urls)
    alertmanagers_.emplace_back(std::move(url), [this] { return alerts(); });
}

std::unique_ptr<FleetPart> Agent::join_fleet() {
  if (!setup_.fleet) return nullptr;
  return std::make_unique<FleetPart>(
      *setup_.fleet, FleetPart::Agent{setup_.options.side, setup_.options.sample, setup_.view.names,
                                      setup_.rules, rules_.content(), [this] { wake(); }});
}

Alerts Agent::alerts() {
  static const std::string kHost = host_name();
  Alerts alerts = alerts_of(hub_.with_analysis(std::mem_fn(&Analysis::findings)).current, kHost, setup_.view);
  // Every agent sends the fleet's with the same labels, so Alertmanager keeps one of each.
  if (fleet_) alerts.merge(alerts_of(fleet_->findings().current, fleet_->label(), setup_.view));
  return alerts;
}

void Agent::wake() { eventfd_write(wakeups_.get(), 1); }

bool Agent::is_capturing() {
  const Nanos judged_until = hub_.judged_until();
  return judged_until != 0 && monotonic_now() - judged_until < kStalled;
}

Report Agent::report(size_t top) {
  Report report = hub_.report(top);
  report.source = setup_.source->name();
  report.scope = setup_.source->scope();
  setup_.source->add_warnings(report.warnings);
  if (fleet_) fleet_->add_to(report);
  if (const std::string trouble = pods_ ? pods_->trouble() : why_no_pods_; !trouble.empty())
    report.warnings.push_back("new pods get no names, so selectors by workload miss them: " + trouble);
  return report;
}

std::string Agent::metrics() {
  AgentMetrics own{KEYHEAT_VERSION, is_capturing(), rules_.is_ok(), rules_.failures(), 0, printer_.lost()};
  for (const Alertmanager& alertmanager : alertmanagers_)
    own.alertmanager_failures += alertmanager.failures();
  if (fleet_) own.others = fleet_->metrics();
  return metrics_text(report(kMaxKeySeries), own, setup_.view);
}

void Agent::run() {
  const Web web(setup_.listener, hub_, setup_.view,
                {[this](size_t top) { return report(top); }, [this] { return metrics(); },
                 [this] { return is_capturing(); }, events_});
  const CaptureThreads capture(*setup_.source, setup_.options, hub_, [this](std::string failure) {
    const std::scoped_lock lock(failure_mutex_);
    failure_ = std::move(failure);
    wake();
  });
  log("watching {} with {} on the {} side; metrics at http://{}/metrics", setup_.source->scope(),
      setup_.source->name(), side_name(setup_.options.side), setup_.listener.address);

  Nanos rules_at = monotonic_now() + kRulesPeriod;
  Nanos explain_at = monotonic_now() + kSilenceToExplain;
  while (true) {
    std::array<pollfd, 2> waited{{{signals_.get(), POLLIN, 0}, {wakeups_.get(), POLLIN, 0}}};
    poll(waited.data(), waited.size(), kRulesPeriod / kMillisecond);
    for (signalfd_siginfo signal{}; read(signals_.get(), &signal, sizeof signal) > 0;) {
      if (signal.ssi_signo != SIGHUP) return;
      reload(true);
    }
    const Nanos now = monotonic_now();
    if (now >= rules_at) {
      rules_at = now + kRulesPeriod;
      setup_.source->check();
      reload(false);
    }
    if (now >= explain_at) {
      explain_at = INT64_MAX;
      explain_silence();
    }
    name_servers();
    if (fleet_) fleet_->log_changes();
    if (eventfd_t count = 0; eventfd_read(wakeups_.get(), &count) == 0) publish_events();
    const std::scoped_lock lock(failure_mutex_);
    if (!failure_.empty()) throw Failure("{}", failure_);
  }
}

void Agent::publish_events() {
  FindingEvents news = hub_.with_analysis(std::mem_fn(&Analysis::take_events));
  if (fleet_) std::ranges::move(fleet_->take_events(), std::back_inserter(news));
  for (const Finding& finding : news) events_.append(finding_json(finding, setup_.view).dump());
  for (Alertmanager& alertmanager : alertmanagers_) alertmanager.wake();
}

void Agent::reload(bool forced) {
  std::optional<Rules> fresh = rules_.poll(forced);
  if (!fresh) return;
  if (fleet_) fleet_->on_rules_file(rules_.content().value_or(""), *fresh);
  hub_.with_analysis([&](Analysis& analysis) { analysis.set_rules(*std::move(fresh)); });
  wake();
}

void Agent::name_servers() {
  if (!pods_) return;
  hub_.with_analysis([&](Analysis& analysis) {
    analysis.name_servers(
        [&](const ServerId& server, Nanos seen_at) { return pods_->server(server, seen_at); });
    if (analysis.has_events()) wake();
  });
}

void Agent::explain_silence() {
  const Report now = report(0);
  if (std::ranges::any_of(now.servers, [](const ServerSummary& server) { return server.commands > 0; }))
    return;
  for (const std::string& warning : warnings_of(now, true)) log("{}", warning);
}

}  // namespace keyheat
