// Drives the tables and the detectors.
#include "detect/analysis.h"

#include <set>

namespace keyheat {
namespace {

constexpr size_t kMaxChartedFindings = 48;

}  // namespace

Analysis::Analysis(const Options& options, Rules rules)
    : options_(options),
      rules_(std::move(rules)),
      log_(options.is_live),
      aggregates_([this](Server& server) { add_server(server); },
                  [this](Server& server) { forget_server(server); }),
      hot_(servers_, hints_, log_),
      loads_(servers_, hot_, log_),
      big_(servers_, hints_, log_, options.side == Side::kServer),
      slow_(servers_, log_),
      busy_(aggregates_, big_, slow_, options.side == Side::kClient),
      timeline_(options.is_live) {}

void Analysis::add_server(Server& server) {
  servers_.resize(std::max<size_t>(servers_.size(), server.index() + 1));
  servers_[server.index()] = {&server, rules_.for_server(server.label()), batch_time_};
  server.patterns().set_globs(servers_[server.index()].rules->patterns);
}

void Analysis::forget_server(const Server& server) {
  hot_.forget_server(server.index());
  loads_.forget_server(server.index());
  big_.forget_server(server.index());
  busy_.forget_server(server.index());
  slow_.forget_server(server.index());
  servers_[server.index()] = {};
}

const Merged& Analysis::merge(const Batch& batch) {
  batch_time_ = batch.base;
  if (bucket_starts_.empty() && batch.base != 0) bucket_starts_.push_back(batch.base);
  if (batch.health.dropped() > 0) dropped_at_ = batch.base;
  if (batch.weight > 1 && !batch.commands.empty()) sampled_at_ = batch.base;
  health_in_span_.at(bucket_) += batch.health;
  const Merged& merged = aggregates_.merge(batch);
  for (const Batch::CommandRow& row : batch.commands) {
    if (merged.servers[row.server] == nullptr) continue;
    ServerState& server = servers_[merged.servers[row.server]->index()];
    server.commands.add(step_of(batch.base), static_cast<double>(row.counts.calls) * batch.weight);
    server.add(row.counts.latency);
  }
  for (const Batch::ClientRow& row : batch.clients) {
    if (const Server* server = merged.servers[row.server])
      servers_[server->index()].bytes.add(
          step_of(batch.base),
          static_cast<double>(row.counts.bytes_in + row.counts.bytes_out) * batch.weight);
  }
  busy_.on_batch(batch, merged);
  if (options_.keeps_timeline) timeline_.on_batch(batch, merged);
  if (options_.is_live) periods_.on_batch(batch, merged);
  hints_.on_batch(batch);
  if (!batch.events.empty()) hot_.on_batch(batch, merged, aggregates_.health());
  loads_.on_batch(batch, merged, aggregates_.health());
  big_.on_batch(batch, merged);
  return merged;
}

void Analysis::on_tick(const Tick& tick, bool is_last) {
  now_ = tick.now;
  timeline_.on_tick(now_);
  for (ServerState& server : servers_) {
    if (tick.crosses(kSecond)) {
      server.on_second();
      for (SlidingSum* sum : {&server.commands, &server.accesses, &server.bytes})
        sum->forget_old(step_of(now_));
    }
    server.command_rate = server.commands.sum(step_of(now_ - 1));
    server.access_rate = server.accesses.sum(step_of(now_ - 1));
    server.byte_rate = server.bytes.sum(step_of(now_ - 1));
  }
  busy_.on_tick(tick, is_last);
  slow_.on_tick(tick, aggregates_.health());
  // Drops need not fall evenly on keys, and a client sees only its own part of a server's load.
  const bool has_recent_drops = dropped_at_ != 0 && now_ - dropped_at_ <= kSecond + 2 * kTick;
  const TickContext context{tick, options_.side == Side::kServer && !has_recent_drops, is_last, log_};
  loads_.evaluate(context, hot_.evaluate(context));
  big_.on_tick(tick);
  if (options_.is_live) close_buckets();
}

void Analysis::close_buckets() {
  while (!bucket_starts_.empty() && now_ - bucket_starts_.back() >= kBucketLength) {
    periods_.on_bucket_end(bucket_, bucket_starts_.back() + kBucketLength);
    aggregates_.close_bucket();
    ++bucket_;
    bucket_starts_.push_back(bucket_starts_.back() + kBucketLength);
    if (bucket_starts_.size() > kClosedBuckets + 1) bucket_starts_.pop_front();
  }
}

void Analysis::set_rules(Rules rules) {
  rules_ = std::move(rules);
  apply_rules();
}

std::vector<Analysis::KnownServer> Analysis::known_servers() const {
  std::vector<KnownServer> known;
  const Nanos bucket_end = bucket_starts_.empty() ? now_ : bucket_starts_.back() + kBucketLength;
  for (const auto& server : aggregates_.servers()) {
    if (!server) continue;
    const Nanos idle = (bucket_ - server->active_in()) * kBucketLength;
    known.push_back(
        {server->index(), server->id(), server->pod(), std::min(now_, bucket_end - idle), server->label()});
  }
  return known;
}

void Analysis::set_pods(std::span<const KnownServer> servers) {
  bool has_changed = false;
  for (const KnownServer& known : servers) {
    Server* server = aggregates_.servers()[known.index].get();
    if (server == nullptr || server->id().hash() != known.id.hash()) continue;
    server->set_pod(known.pod);
    has_changed = has_changed || rules_.for_server(server->label(), known.pod) != servers_[known.index].rules;
  }
  if (has_changed) apply_rules();
}

void Analysis::apply_rules() {
  for (const auto& server : aggregates_.servers()) {
    if (!server) continue;
    ServerState& state = servers_[server->index()];
    state.rules = rules_.for_server(server->label(), server->pod());
    server->patterns().set_globs(state.rules->patterns);
  }
  hot_.apply_rules();
  loads_.apply_rules();
  big_.apply_rules();
  slow_.apply_rules();
}

Findings Analysis::findings(size_t max_big) const {
  Findings findings{log_.cooled(), log_.cooled_omitted()};
  std::vector<Finding>& all = findings.current;
  findings.omitted += hot_.list(all) + loads_.list(all);
  slow_.list(all);
  if (!log_.cooled().empty()) findings.omitted += keep_worst_hot(all);
  findings.omitted += big_.list(all, max_big);
  std::ranges::sort(all, is_worse);
  return findings;
}

Report Analysis::report(const Report::Request& request) const {
  const size_t top = request.top.value_or(std::clamp<size_t>(
      request.rows_in_all / std::max<size_t>(servers_.size(), 1), 3, request.rows_in_all / 6));
  Report report{.findings = findings(request.max_big),
                .ended = request.with_ended ? log_.ended() : std::deque<Finding>(),
                .health = aggregates_.health(),
                .health_in_span = health_in_span_.sum(bucket_),
                .from = bucket_starts_.empty() ? now_ : bucket_starts_.front(),
                .to = now_,
                .side = options_.side,
                .sample = options_.sample,
                .warnings = rules_.warnings};
  std::map<std::string, std::set<uint64_t>> found;
  for (const Finding& finding : report.findings.current) found[finding.server].insert(finding.id);
  for (ServerSummary& summary : aggregates_.summary(top)) {
    Report::ServerReport& server = report.servers.emplace_back(Report::ServerReport{std::move(summary)});
    server.rules = rules_.for_server(server.label, server.pod);
    server.time_limit = busy_.limit_of(server.index, options_.is_live ? report.from : 0);
    for (const uint64_t hash : found[server.label]) {
      if (std::optional<KeySummary> key = aggregates_.keys().find(hash))
        server.found_keys.push_back(*std::move(key));
    }
  }
  if (request.with_timeline) {
    std::vector<uint64_t> wanted;
    for (const Finding& finding : report.findings.current) {
      if (wanted.size() < kMaxChartedFindings && finding.is_of_key()) wanted.push_back(finding.id);
    }
    report.timeline = timeline_.snapshot(aggregates_, wanted);
  }
  return report;
}

}  // namespace keyheat
