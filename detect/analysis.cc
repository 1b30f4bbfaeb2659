// Drives the store and the detectors, and keeps findings that have ended.
#include "detect/analysis.h"

#include <set>

#include "detect/worst.h"

namespace keyheat {
namespace {

constexpr size_t kMaxChartedFindings = 48;
constexpr size_t kMaxCooled = 4 * Finding::kMaxOfAKind;

// One entry for two episodes of a key and reason, with the evidence of the worse.
void combine(Finding& into, const Finding& other) {
  const Finding first = into;
  if (is_worse(other, first)) into = other;
  into.value = std::max(first.value, other.value);
  into.first_seen = std::min(first.first_seen, other.first_seen);
  into.last_seen = std::max(first.last_seen, other.last_seen);
}

}  // namespace

Analysis::Analysis(const Options& options, Rules rules)
    : options_(options),
      rules_(std::move(rules)),
      aggregates_([this](Server& server) { watch(server); }),
      hot_(watches_, options.sample),
      big_(watches_, fresh_, changes_),
      timeline_(options.is_live) {}

void Analysis::watch(Server& server) {
  watches_.resize(std::max<size_t>(watches_.size(), server.index() + 1));
  ServerWatch& watch = watches_[server.index()] = {&server, rules_.for_server(server.label()), merging_at_};
  server.patterns().set_globs(watch.rules->patterns);
}

const Merged& Analysis::merge(const Batch& batch) {
  merging_at_ = batch.base;
  if (slice_starts_.empty() && batch.base != 0) slice_starts_.push_back(batch.base);
  if (batch.health.dropped() > 0) lost_at_ = batch.base;
  health_in_span_.at(slice_) += batch.health;
  const Merged& merged = aggregates_.merge(batch);
  for (const Batch::CommandRow& row : batch.commands) {
    if (merged.servers[row.server] == nullptr) continue;
    ServerWatch& watch = watches_[merged.servers[row.server]->index()];
    watch.commands.add(bucket_of(batch.base), static_cast<uint32_t>(row.counts.calls * batch.weight));
    watch.this_second += row.counts.latency;
  }
  if (options_.keeps_timeline) timeline_.add(batch, merged);
  if (batch.events.empty()) return merged;
  hot_.observe(batch, merged, aggregates_.health());
  big_.observe(batch, merged);
  return merged;
}

Judging Analysis::judging(bool is_last) {
  // Loss need not fall evenly on keys, and a client sees only its own part of a server's load.
  const bool judges_share =
      options_.side == Side::kServer && (lost_at_ == 0 || now_ - lost_at_ > kSecond + 2 * kTick);
  return {now_, options_.sample, judges_share, is_last, fresh_, changes_};
}

void Analysis::on_tick(const Tick& tick, bool is_last) {
  const Nanos now = now_ = tick.now;
  timeline_.on_tick(now);
  if (tick.crosses(kSecond)) {
    for (ServerWatch& watch : watches_) {
      watch.on_second();
      watch.commands.forget_old(bucket_of(now));
    }
  }
  for (ServerWatch& watch : watches_)
    watch.rate = static_cast<double>(watch.commands.sum(bucket_of(now - 1)));
  hot_.judge(judging(is_last));
  big_.on_tick(now, options_.is_live);
  archive_news();
  if (!options_.is_live || slice_starts_.empty()) return;
  while (now - slice_starts_.back() >= kSliceLength) {
    aggregates_.close_slice();
    ++slice_;
    slice_starts_.push_back(slice_starts_.back() + kSliceLength);
    if (slice_starts_.size() > kClosedSlices + 1) slice_starts_.pop_front();
  }
}

void Analysis::set_rules(Rules rules) {
  rules_ = std::move(rules);
  apply_rules();
}

std::vector<Analysis::KnownServer> Analysis::known_servers() const {
  std::vector<KnownServer> known;
  const Nanos slice_end = slice_starts_.empty() ? now_ : slice_starts_.back() + kSliceLength;
  for (const auto& server : aggregates_.servers()) {
    if (!server) continue;
    const Nanos idle = (slice_ - server->active_in()) * kSliceLength;
    known.push_back({server->index(), server->id(), server->pod(), std::min(now_, slice_end - idle)});
  }
  return known;
}

void Analysis::set_pods(std::span<const KnownServer> servers) {
  bool has_changed = false;
  for (const KnownServer& known : servers) {
    Server* server = aggregates_.servers()[known.index].get();
    if (server == nullptr || server->id().hash() != known.id.hash()) continue;
    server->set_pod(known.pod);
    has_changed = has_changed || rules_.for_server(server->label(), known.pod) != watches_[known.index].rules;
  }
  if (has_changed) apply_rules();
}

void Analysis::apply_rules() {
  for (const auto& server : aggregates_.servers()) {
    if (!server) continue;
    ServerWatch& watch = watches_[server->index()];
    watch.rules = rules_.for_server(server->label(), server->pod());
    server->patterns().set_globs(watch.rules->patterns);
  }
  hot_.apply_rules(judging(false));
  big_.apply_rules();
  archive_news();
}

void Analysis::archive_news() {
  for (Finding& finding : fresh_) {
    if (finding.ended_by.empty()) {
      // It is current.
    } else if (finding.is_hot() && !options_.is_live) {
      remember_cooled(finding);
    } else {
      ended_.push_front(finding);
      if (ended_.size() > kMaxEnded) ended_.pop_back();
    }
    if (options_.is_live) news_.push_back(std::move(finding));
  }
  fresh_.clear();
}

void Analysis::remember_cooled(const Finding& finding) {
  const auto [entry, is_new] = cooled_.try_emplace({finding.key_hash, finding.reason}, finding);
  if (!is_new) combine(entry->second, finding);
  if (cooled_.size() <= kMaxCooled) return;
  std::vector<const Finding*> all;
  for (const auto& [id, cooled] : cooled_) all.push_back(&cooled);
  std::ranges::sort(all, [](const Finding* a, const Finding* b) { return is_worse(*a, *b); });
  for (const Finding* lesser : std::span(all).subspan(kMaxCooled / 2))
    cooled_omitted_ += cooled_.erase({lesser->key_hash, lesser->reason});
}

Findings Analysis::findings() const {
  Findings findings;
  std::vector<Finding>& all = findings.current;
  findings.omitted = hot_.list(all) + cooled_omitted_;
  if (!cooled_.empty()) {
    auto cooled = cooled_;
    for (Finding& finding : all) {
      if (const auto node = cooled.extract({finding.key_hash, finding.reason}))
        combine(finding, node.mapped());
      finding.ended_by = {};
    }
    for (auto& [id, finding] : cooled) all.push_back(std::move(finding));
    findings.omitted += keep_worst_hot(all);
  }
  findings.omitted += big_.list(all);
  std::ranges::sort(all, is_worse);
  return findings;
}

Report Analysis::report(const Report::Request& request) const {
  const size_t top =
      request.top.value_or(std::clamp<size_t>(300 / std::max<size_t>(watches_.size(), 1), 3, 50));
  Report report{.findings = findings(),
                .ended = {ended_.begin(), ended_.end()},
                .health = aggregates_.health(),
                .health_in_span = health_in_span_.sum(slice_),
                .from = slice_starts_.empty() ? now_ : slice_starts_.front(),
                .to = now_,
                .side = options_.side,
                .sample = options_.sample};
  std::map<std::string, std::set<uint64_t>> found;
  for (const Finding& finding : report.findings.current) found[finding.server].insert(finding.key_hash);
  for (ServerSummary& summary : aggregates_.summary(top)) {
    Report::ServerReport& server = report.servers.emplace_back(Report::ServerReport{std::move(summary)});
    server.rules = rules_.for_server(server.label, server.pod);
    for (const uint64_t hash : found[server.label]) {
      if (std::optional<KeySummary> key = aggregates_.keys().find(hash))
        server.found_keys.push_back(*std::move(key));
    }
  }
  if (request.with_timeline) {
    std::vector<uint64_t> wanted;
    for (const Finding& finding : report.findings.current) {
      if (wanted.size() < kMaxChartedFindings) wanted.push_back(finding.key_hash);
    }
    report.timeline = timeline_.snapshot(aggregates_, wanted);
  }
  return report;
}

}  // namespace keyheat
