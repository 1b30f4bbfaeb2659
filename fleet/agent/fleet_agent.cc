// Workers only ever add to the buffer, so the state of the store cannot reach capture.
#include "fleet/agent/fleet_agent.h"

#include "core/failure.h"
#include "core/log.h"
#include "fleet/agent/limits.h"

namespace keyheat {
namespace {

constexpr Nanos kReportPeriod = 50 * kMillisecond;
constexpr Nanos kMaxLag = 500 * kMillisecond;
constexpr Nanos kLogSpacing = 2 * kSecond;

}  // namespace

FleetAgent::FleetAgent(FleetSetup setup, Agent agent)
    : servers_(std::move(setup.servers), agent.names_pods),
      address_(std::move(setup.address)),
      label_(fleet_label(address_.name)),
      side_(agent.side),
      on_events_(std::move(agent.on_events)),
      reporter_(buffer_, long_names_, std::move(agent.names)),
      findings_(label_),
      file_(std::move(agent.rules_file)) {
  address_.store.on_connect = [this](const ServerId& node) { servers_.add_store_node(node); };
  use(agent.rules);
  stored_rules_.set_built_in(limits_json({}));
  if (file_) stored_rules_.set_file(*file_, limits_json(*agent.rules.for_server(label_)), false);
  member_ = std::make_unique<Member>(address_, member_options(), static_cast<HotSetListener&>(*this), buffer_,
                                     stored_rules_);
}

Member::Options FleetAgent::member_options() {
  return {.report_period = kReportPeriod,
          .min_refresh_period = kSecond,
          .before_report =
              [this] {
                // Writes that still wait in the kernel's buffers are as good as lost.
                if (watches_servers_ && monotonic_now() - evaluated_until_ > kMaxLag) buffer_.report_loss();
              },
          .side = [this] { return std::string_view(watches_servers_ ? side_name(side_) : ""); },
          .on_rules = [this](const StoredRules& stored) { use_stored(stored); }};
}

void FleetAgent::use(const Rules& rules) {
  const std::shared_ptr<const RuleSet> own = rules.for_server(label_);
  const std::scoped_lock lock(reporter_mutex_, findings_mutex_);
  reporter_.set_rules(own);
  findings_.set_patterns(own->patterns);
}

void FleetAgent::use_stored(const StoredRules& stored) {
  std::string error;
  try {
    use(parse_rules(stored.yaml, fmt::format("version {} of its rules", stored.version.number)));
    rules_version_ = stored.version.number;
  } catch (const Failure& failure) {
    error = fmt::format("{}; correct them with `keyheat fleet rules FILE`", failure.what());
  }
  const std::scoped_lock lock(findings_mutex_);
  rules_error_ = std::move(error);
}

void FleetAgent::on_rules_file(const std::string& content, const Rules& rules) {
  if (std::exchange(file_, content) == content) return;
  try {
    stored_rules_.set_file(content, limits_json(*rules.for_server(label_)), true);
  } catch (const Failure& failure) {
    log("{}; the fleet's rules stay", failure.what());
  }
}

std::unique_ptr<EventSink> FleetAgent::wrap(EventSink& recorder, bool is_sampled) {
  return std::make_unique<WriteTap>(recorder, WriteTap::Shared{servers_, invalidator_, long_names_, buffer_},
                                    is_sampled);
}

void FleetAgent::on_batch(const Batch& batch, const Merged& merged) {
  std::vector<bool> is_member;
  for (const Server* server : merged.servers) {
    is_member.push_back(server != nullptr && servers_.membership_of(server->label(), server->pod()) ==
                                                 FleetServers::Membership::kMember);
  }
  const bool has_member = std::ranges::count(is_member, true) > 0;
  // Connections that are older than the agent take a moment to be understood.
  if (has_member && !watches_servers_.exchange(true)) buffer_.report_loss();
  // Nobody knows which server a dropped packet was for.
  if (watches_servers_ && batch.health.dropped() > 0) buffer_.report_loss();
  const std::scoped_lock lock(reporter_mutex_);
  if (has_member) reporter_.on_batch(batch, merged, is_member);
}

void FleetAgent::on_tick(const Tick& tick, const Analysis& analysis) {
  evaluated_until_ = tick.now;
  if (!tick.crosses(kSecond)) return;
  servers_.update(analysis.aggregates());
  const std::scoped_lock lock(reporter_mutex_);
  reporter_.forget_quiet(tick.now);
}

template <typename Change>
void FleetAgent::change_findings(Change change) {
  const std::scoped_lock lock(findings_mutex_);
  const bool had_events = findings_.log().has_events();
  change();
  if (findings_.log().has_events() && !had_events) on_events_();
}

void FleetAgent::on_hot(const HotKey& key, Nanos clock_offset) {
  invalidator_.on_hot(key.key, key.since * kMillisecond + clock_offset);
  change_findings([&] { findings_.on_hot(key, clock_offset); });
}

void FleetAgent::on_cold(const std::string& key) {
  invalidator_.on_cold(key);
  change_findings([&] { findings_.on_cold(key); });
}

FindingEvents FleetAgent::take_events() {
  const std::scoped_lock lock(findings_mutex_);
  return findings_.log().take_events();
}

Findings FleetAgent::findings() {
  const std::scoped_lock lock(findings_mutex_);
  return findings_.current();
}

std::string FleetAgent::error() {
  if (std::string error = member_->error(); !error.empty()) return error;
  const std::scoped_lock lock(findings_mutex_);
  return rules_error_;
}

void FleetAgent::log_changes() {
  const std::string now = error();
  if (now == logged_error_ || (now.empty() && !member_->is_joined())) return;
  if (logged_error_ && monotonic_now() - logged_at_ < kLogSpacing) return;
  logged_error_ = now;
  logged_at_ = monotonic_now();
  if (!now.empty()) return log("fleet {}: {}; local findings go on", address_.name, now);
  log("joined fleet {} at {}, with version {} of its rules", address_.name, address_.store.label(),
      rules_version_.load());
}

void FleetAgent::add_to(Report& report) {
  if (const std::string now = error(); !now.empty())
    report.warnings.push_back({fmt::format("fleet {}: {}", address_.name, now)});
  add_metrics(report);
  const Findings own = findings();
  std::vector<Finding>& all = report.findings.current;
  all.insert(all.end(), own.current.begin(), own.current.end());
  report.findings.omitted += own.omitted + keep_worst_hot(all);

  const std::scoped_lock lock(findings_mutex_);
  report.ended.insert(report.ended.end(), findings_.log().ended().begin(), findings_.log().ended().end());
  std::ranges::stable_sort(report.ended, std::greater(), &Finding::last_seen);
  trim_ended(report.ended);
}

void FleetAgent::add_metrics(Report& report) {
  const auto number = [](auto value) { return static_cast<double>(value); };
  report.metrics.insert(
      report.metrics.end(),
      {{"fleet_up", "1 while the agent reports to its fleet's store and has its hot set.",
        number(member_->is_joined())},
       {"fleet_watching", "1 once the agent has seen one of --fleet-servers.",
        number(watches_servers_.load())},
       {"fleet_in_doubt", "1 while a write could go unseen, so that cached values are short-lived.",
        number(trusted_until_ < monotonic_now())},
       {"fleet_rules_version", "The version of the fleet's rules; 0 for the built-in ones.",
        number(rules_version_.load())},
       {"fleet_reports_total", "Key reports that the store has taken.", number(member_->reports())},
       {"fleet_reports_dropped_total", "Key reports that there was no room for, here or in the store.",
        number(buffer_.dropped.load())},
       {"fleet_invalidations_total", "Keys that this agent has invalidated.",
        number(member_->invalidations())},
       {"fleet_store_failures_total", "Calls to the store that failed.", number(member_->failures())}});
}

}  // namespace keyheat
