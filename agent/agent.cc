// The main thread's loop.
#include "agent/agent.h"

#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <sys/utsname.h>

#include <csignal>

#include "agent/web.h"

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
      hub_({.analysis = {true, setup_.options.side, setup_.options.sample, true},
            .rules = setup_.rules,
            .workers = setup_.options.feeds,
            .has_thread = true,
            .observer = fleet_.get(),
            .on_change = std::bind_front(&Agent::on_findings_changed, this)}),
      snapshots_(hub_, *setup_.source, std::bind_front(&Agent::annotate, this)),
      questions_(hub_, snapshots_, setup_.view),
      printer_(events_),
      history_(setup_.history, hub_, snapshots_, setup_.view) {
  if (!setup_.pods.node.empty()) {
    try {
      setup_.pods.cgroup_root = setup_.source->cgroup_root();
      setup_.view.pods = &pods_.emplace(setup_.pods, [this] { wake(); });
    } catch (const Failure& failure) {
      why_no_pods_ = failure.what();
      log("cannot name pods: {}; going on with addresses", why_no_pods_);
    }
  }
  for (Url& url : setup_.alerts_urls)
    alertmanagers_.emplace_back(std::move(url), [this] { return alerts(); });
}

std::unique_ptr<FleetAgent> Agent::join_fleet() {
  if (!setup_.fleet) return nullptr;
  return std::make_unique<FleetAgent>(
      *setup_.fleet, FleetAgent::Agent{setup_.options.side, !setup_.pods.node.empty(), setup_.view.names,
                                       setup_.rules, rules_.content(), [this] { wake(); }});
}

Alerts Agent::alerts() {
  static const std::string kHost = host_name();
  const std::string& address = setup_.listener.address;
  const bool is_wildcard = address.starts_with("0.0.0.0:") || address.starts_with("[::]:");
  const std::string page =
      !setup_.external_url.empty()
          ? setup_.external_url
          : fmt::format("http://{}/", is_wildcard ? kHost + address.substr(address.rfind(':')) : address);
  Alerts alerts = alerts_of(hub_.call([](const Analysis& analysis) { return analysis.findings(); }).current,
                            kHost, page, setup_.view);
  // Every agent sends the fleet's with the same labels, so Alertmanager keeps one of each.
  if (fleet_) alerts.merge(alerts_of(fleet_->findings().current, fleet_->label(), page, setup_.view));
  return alerts;
}

void Agent::wake() { eventfd_write(wakeups_.get(), 1); }

bool Agent::is_capturing() {
  const Nanos evaluated_until = hub_.evaluated_until();
  return evaluated_until != 0 && monotonic_now() - evaluated_until < kStalled;
}

void Agent::on_findings_changed(FindingEvents events) {
  const std::scoped_lock lock(inbox_mutex_);
  std::ranges::move(events, std::back_inserter(unpublished_));
  wake();
}

void Agent::annotate(Report& report) {
  if (fleet_) fleet_->add_to(report);
  history_.annotate(report);
  if (const std::string error = pods_ ? pods_->error() : why_no_pods_; !error.empty())
    report.warnings.push_back({"new pods get no names, so selectors by workload miss them: " + error});

  uint64_t failed_posts = 0;
  for (const Alertmanager& alertmanager : alertmanagers_) failed_posts += alertmanager.failures();
  const auto add = [&](std::string_view name, std::string_view help, auto value) {
    report.metrics.push_back({name, help, static_cast<double>(value)});
  };
  add("capturing", "1 while every worker keeps up with the clock.", is_capturing());
  add("rules_file_ok", "0 while the rules file is one that was refused.", rules_.is_ok());
  add("rules_reload_failures_total", "Changes of the rules file that were refused.", rules_.failures());
  add("alertmanager_failures_total", "Posts to Alertmanager that failed.", failed_posts);
  add("log_lines_lost_total", "Findings that standard output did not take.", printer_.lost());
  if (pods_) add("kubernetes_failures_total", "Look-ups of pod names that failed.", pods_->failures());
}

void Agent::run() {
  history_.start();
  serve();
  publish_events();
  // A thread that is stuck on the disk cannot be joined.
  if (!history_.stop()) _exit(0);
}

void Agent::serve() {
  const Web web(setup_.listener, setup_.view,
                {snapshots_, [this] { return is_capturing(); }, events_, questions_, history_});
  const CaptureThreads capture(*setup_.source, setup_.options, hub_, [this](std::string failure) {
    const std::scoped_lock lock(inbox_mutex_);
    failure_ = std::move(failure);
    wake();
  });
  log("watching {} with {} on the {} side; metrics at {}/metrics", setup_.source->scope(),
      setup_.source->name(), side_name(setup_.options.side), setup_.listener.url());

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
    const std::scoped_lock lock(inbox_mutex_);
    if (!failure_.empty()) throw Failure("{}", failure_);
  }
}

void Agent::publish_events() {
  std::unique_lock lock(inbox_mutex_);
  FindingEvents events = std::exchange(unpublished_, {});
  lock.unlock();
  if (fleet_) std::ranges::move(fleet_->take_events(), std::back_inserter(events));
  for (Finding& finding : events) {
    std::string json = finding_json(finding, setup_.view).dump();
    events_.append(json);
    questions_.remember(finding);
    history_.on_event(std::move(finding), std::move(json));
  }
  for (Alertmanager& alertmanager : alertmanagers_) alertmanager.wake();
}

void Agent::reload(bool forced) {
  std::optional<Rules> fresh = rules_.poll(forced);
  if (!fresh) return;
  if (fleet_) fleet_->on_rules_file(rules_.content().value_or(""), *fresh);
  hub_.call([&](Analysis& analysis) { analysis.set_rules(*std::move(fresh)); });
  wake();
}

void Agent::name_servers() {
  if (!pods_) return;
  std::vector<Analysis::KnownServer> renamed;
  for (Analysis::KnownServer& server : hub_.call(std::mem_fn(&Analysis::known_servers))) {
    const Pod pod = pods_->server(server.id, server.seen_at);
    if (std::exchange(server.pod, pod) != pod) renamed.push_back(server);
  }
  if (!renamed.empty()) hub_.call([&](Analysis& analysis) { analysis.set_pods(renamed); });
}

void Agent::explain_silence() {
  const Report now = *snapshots_.get({0});
  if (std::ranges::any_of(now.servers, [](const ServerSummary& server) { return server.commands > 0; }))
    return;
  for (const Diagnostic& warning : warnings_of(now, true)) log("{}", warning.text());
}

}  // namespace keyheat
