// Workers only ever add to the buffer, so the state of the store cannot reach capture.
#include "agent/fleet_part.h"

#include "core/failure.h"
#include "core/log.h"
#include "detect/worst.h"
#include "fleet/agent/limits.h"

namespace keyheat {
namespace {

constexpr Nanos kReportPeriod = 50 * kMillisecond;
constexpr Nanos kLongestLag = 500 * kMillisecond;
constexpr Nanos kLogSpacing = 2 * kSecond;

}  // namespace

FleetPart::FleetPart(FleetSetup setup, Agent agent)
    : setup_(std::move(setup)),
      label_(fleet_label(setup_.address.name)),
      side_(agent.side),
      on_events_(std::move(agent.on_events)),
      picker_(buffer_, std::move(agent.names), agent.sample),
      invalidator_(buffer_, agent.sample),
      findings_(label_),
      file_(std::move(agent.rules_file)) {
  use(agent.rules);
  stored_rules_.set_built_in(limits_json({}));
  if (file_) stored_rules_.set_file(*file_, limits_json(*agent.rules.for_server(label_)), false);
  member_ = std::make_unique<Member>(setup_.address, member_options(), static_cast<HotSetListener&>(*this),
                                     buffer_, stored_rules_);
}

Member::Options FleetPart::member_options() {
  return {.report_period = kReportPeriod,
          .min_refresh_period = kSecond,
          .before_report =
              [this] {
                // Writes that still wait in the kernel's buffers are as good as lost.
                if (watches_servers_ && monotonic_now() - judged_until_ > kLongestLag) buffer_.report_loss();
              },
          .side = [this] { return std::string_view(watches_servers_ ? side_name(side_) : ""); },
          .on_rules = [this](const StoredRules& stored) { use_stored(stored); }};
}

void FleetPart::use(const Rules& rules) {
  const std::shared_ptr<const RuleSet> own = rules.for_server(label_);
  const std::scoped_lock lock(traffic_mutex_, findings_mutex_);
  picker_.set_rules(own);
  findings_.set_patterns(own->patterns);
}

void FleetPart::use_stored(const StoredRules& stored) {
  std::string error;
  try {
    use(parse_rules(stored.yaml, fmt::format("version {} of its rules", stored.version.number)));
    rules_version_ = stored.version.number;
  } catch (const Failure& failure) {
    error = fmt::format("{}; mend them with `keyheat fleet rules FILE`", failure.what());
  }
  const std::scoped_lock lock(findings_mutex_);
  rules_error_ = std::move(error);
}

void FleetPart::on_rules_file(const std::string& content, const Rules& rules) {
  if (std::exchange(file_, content) == content) return;
  try {
    stored_rules_.set_file(content, limits_json(*rules.for_server(label_)), true);
  } catch (const Failure& failure) {
    log("{}; the fleet's rules stay", failure.what());
  }
}

void FleetPart::on_batch(const Batch& batch, const Merged& merged) {
  const std::scoped_lock lock(traffic_mutex_);
  servers_.clear();
  for (const Server* server : merged.servers)
    servers_.push_back(server != nullptr && server->selected_by(setup_.servers));
  const bool has_any = std::ranges::count(servers_, true) > 0;
  // Connections that are older than the agent take a moment to be understood.
  if (has_any && !watches_servers_.exchange(true)) buffer_.report_loss();
  if (watches_servers_) invalidator_.observe(batch, servers_);
  if (has_any) picker_.observe(batch, merged, servers_);
}

void FleetPart::on_tick(const Tick& tick, const Analysis& /*analysis*/) {
  judged_until_ = tick.now;
  const std::scoped_lock lock(traffic_mutex_);
  if (tick.crosses(kSecond)) picker_.forget_quiet(tick.now);
}

void FleetPart::on_hot(const HotKey& key, Nanos clock_offset) {
  {
    const std::scoped_lock lock(traffic_mutex_);
    invalidator_.on_hot(key.key, key.since * kMillisecond + clock_offset);
  }
  const std::scoped_lock lock(findings_mutex_);
  const bool had_events = findings_.has_events();
  findings_.on_hot(key, clock_offset);
  if (findings_.has_events() && !had_events) on_events_();
}

void FleetPart::on_cold(const std::string& key) {
  {
    const std::scoped_lock lock(traffic_mutex_);
    invalidator_.on_cold(key);
  }
  const std::scoped_lock lock(findings_mutex_);
  const bool had_events = findings_.has_events();
  findings_.on_cold(key);
  if (findings_.has_events() && !had_events) on_events_();
}

std::vector<Finding> FleetPart::take_events() {
  const std::scoped_lock lock(findings_mutex_);
  return findings_.take_events();
}

Findings FleetPart::findings() {
  const std::scoped_lock lock(findings_mutex_);
  return findings_.current();
}

std::string FleetPart::error() {
  if (std::string error = member_->error(); !error.empty()) return error;
  const std::scoped_lock lock(findings_mutex_);
  return rules_error_;
}

void FleetPart::log_changes() {
  const std::string now = error();
  if (now == logged_error_ || (now.empty() && !member_->is_joined())) return;
  if (logged_error_ && monotonic_now() - logged_at_ < kLogSpacing) return;
  logged_error_ = now;
  logged_at_ = monotonic_now();
  if (!now.empty()) return log("fleet {}: {}; local findings go on", setup_.address.name, now);
  log("joined fleet {} at {}, with version {} of its rules", setup_.address.name,
      setup_.address.store.label(), rules_version_.load());
}

void FleetPart::add_to(Report& report) {
  if (const std::string now = error(); !now.empty())
    report.warnings.push_back(fmt::format("fleet {}: {}", setup_.address.name, now));
  const Findings own = findings();
  std::vector<Finding>& all = report.findings.current;
  all.insert(all.end(), own.current.begin(), own.current.end());
  report.findings.omitted += own.omitted + keep_worst_hot(all);

  const std::scoped_lock lock(findings_mutex_);
  report.ended.insert(report.ended.end(), findings_.ended().begin(), findings_.ended().end());
  std::ranges::stable_sort(report.ended, std::greater(), &Finding::last_seen);
  report.ended.resize(std::min(report.ended.size(), Analysis::kMaxEnded));
}

std::vector<AgentMetrics::Other> FleetPart::metrics() {
  const auto number = [](auto value) { return static_cast<double>(value); };
  return {{"fleet_up", "1 while the agent reports to its fleet's store and has its hot set.",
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
          {"fleet_store_failures_total", "Calls to the store that failed.", number(member_->failures())}};
}

}  // namespace keyheat
