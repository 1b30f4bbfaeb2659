// Chooses the series, and has prometheus-cpp write them.
#include "exporter/metrics.h"

#include <prometheus/text_serializer.h>

#include <cmath>
#include <map>
#include <set>
#include <span>

#include "core/key_name.h"

namespace keyheat {
namespace {

using prometheus::MetricType;
using Labels = std::vector<prometheus::ClientMetric::Label>;

constexpr double kClientSideFloor = 5;
constexpr double kPatternFloor = 1;

struct Definition {
  std::string_view name;
  MetricType type;
  std::string_view help;
};

constexpr auto kCounter = MetricType::Counter;
constexpr auto kGauge = MetricType::Gauge;
constexpr Definition kServerInfo{"server_info", kGauge, "A server that the agent has seen."};
constexpr Definition kPrivate{"server_private", kGauge, "A server that only its own pod or host uses."};
constexpr Definition kCommands{"commands_total", kCounter, "Commands seen."};
constexpr Definition kUnseen{"unseen_commands_total", kCounter,
                             "An estimate of the commands between the slices of TLS."};
constexpr Definition kDuration{"command_duration_seconds", MetricType::Histogram,
                               "From the end of a request to the start of its reply."};
constexpr Definition kErrors{"errors_total", kCounter, "Error replies, by class."};
constexpr Definition kKeyOps{"key_ops_per_second", kGauge,
                             "Accesses of a leading key, averaged over the last minute."};
constexpr Definition kKeyBytes{"key_bytes_per_second", kGauge,
                               "Bytes of a leading key, averaged over the last minute."};
constexpr Definition kKeyMisses{"key_misses_per_second", kGauge,
                                "Misses of a leading key, averaged over the last minute."};
constexpr Definition kKeyIgnored{"key_ignored", kGauge, "A leading key that the rules file ignores."};
constexpr Definition kHotKey{"hot_key", kGauge, "A hot finding: its peak over its threshold."};
constexpr Definition kBigBytes{"big_key_bytes", kGauge, "The size of a big key, or a lower bound of it."};
constexpr Definition kBigElements{"big_key_elements", kGauge,
                                  "The elements of a big key, or a lower bound of them."};
constexpr Definition kBigKeys{"pattern_big_keys", kGauge, "Listed big keys of one pattern."};
constexpr Definition kSeverity{"finding_severity", kGauge,
                               "The severity of a hot finding: 0 info, 1 warning, 2 critical."};
constexpr Definition kFindingInfo{"finding_info", kGauge, "A finding's severity and advice."};
constexpr Definition kClientShare{"finding_client_share", kGauge, "The leading client's share of a finding."};
constexpr Definition kFindings{"findings", kGauge, "Listed findings."};
constexpr Definition kOmitted{"findings_omitted", kGauge, "Findings past the limit of the list."};
constexpr Definition kPatternOps{"pattern_ops_per_second", kGauge,
                                 "Accesses of a key pattern, averaged over the last minute."};
constexpr Definition kPatternBytes{"pattern_bytes_per_second", kGauge,
                                   "Bytes of a key pattern, averaged over the last minute."};
constexpr Definition kPatternMisses{"pattern_misses_per_second", kGauge,
                                    "Misses of a key pattern, averaged over the last minute."};
constexpr Definition kUnreadable{"unreadable_bytes_total", kCounter, "TLS bytes on a Redis port."};
constexpr Definition kPackets{"capture_packets_total", kCounter, "Packets read."};
constexpr Definition kDropped{"capture_dropped_total", kCounter, "What the agent had no room for."};
constexpr Definition kConnections{"connections", kGauge, "Connections being followed."};
constexpr Definition kServers{"servers", kGauge, "Servers that had a command in the last minute."};
constexpr Definition kSample{"sample_ratio", kGauge,
                             "The share of the time that is watched. Below 1, rates are estimates."};
constexpr Definition kAgentInfo{"agent_info", kGauge, "The agent's version, source and side."};
constexpr Definition kCapturing{"capturing", kGauge, "1 while every worker keeps up with the clock."};
constexpr Definition kKeyNames{"key_names_info", kGauge, "Agents with one fingerprint show key names alike."};
constexpr Definition kRulesOk{"rules_file_ok", kGauge, "0 while the rules file is one that was refused."};
constexpr Definition kReloadFailures{"rules_reload_failures_total", kCounter,
                                     "Changes of the rules file that were refused."};
constexpr Definition kAlertFailures{"alertmanager_failures_total", kCounter,
                                    "Posts to Alertmanager that failed."};
constexpr Definition kKubernetesFailures{"kubernetes_failures_total", kCounter,
                                         "Look-ups of pod names that failed."};
constexpr Definition kLostLines{"log_lines_lost_total", kCounter,
                                "Findings that standard output did not take."};

// The label alone cannot tell: it is a shared server's too, if a health check was its first client.
bool is_private(const ServerSummary& server) {
  const auto is_local = [](const ServerSummary::ClientSummary& one) {
    return one.client.address.is_loopback() && !one.client.info.via_proxy;
  };
  return (server.label.starts_with("127.") || server.label.starts_with("[::1]")) &&
         std::ranges::all_of(server.clients, is_local);
}

class Scrape {
 public:
  Scrape(const Report& report, const View& view)
      : report_(report),
        view_(view),
        per_second_(1 / (std::max(to_seconds(report.to - report.from), 1.0) * report.sample)) {}

  void add_servers() {
    std::map<std::string_view, std::vector<const Finding*>> by_server;
    for (const Finding& finding : report_.findings.current) by_server[finding.server].push_back(&finding);
    for (const Report::ServerReport& server : report_.servers) {
      if (server.encrypted_bytes_in_all > 0)
        add(kUnreadable, {{"server", server.label}}, server.encrypted_bytes_in_all);
      if (server.by_command.empty()) continue;
      add(kServerInfo,
          {{"server", server.label},
           {"side", side_name(report_.side)},
           {"server_pod", server.pod.name},
           {"server_namespace", server.pod.space},
           {"server_workload", server.pod.workload}},
          1);
      if (is_private(server)) add(kPrivate, {{"server", server.label}}, 1);
      if (server.unseen_commands_in_all > 0)
        add(kUnseen, {{"server", server.label}}, server.unseen_commands_in_all);
      add_commands(server);
      add_key_rates(server, add_findings(by_server[server.label]));
      add_big_patterns(server.label, by_server[server.label]);
      add_patterns(server);
      by_server.erase(server.label);
    }
    // Such as a fleet's.
    for (const auto& [server, findings] : by_server) add_findings(findings);
  }

  void add_agent(const AgentMetrics& agent) {
    const Health& health = report_.health;
    const auto hot = static_cast<size_t>(std::ranges::count_if(report_.findings.current, &Finding::is_hot));
    add(kFindings, {{"kind", "hot"}}, hot);
    add(kFindings, {{"kind", "big"}}, report_.findings.current.size() - hot);
    add(kOmitted, {}, report_.findings.omitted);
    add(kPackets, {}, health[Stat::kPackets]);
    for (const auto& [stat, name] : kDropReasons)
      add(kDropped, {{"reason", std::string(name)}}, health[stat]);
    for (const auto& [stat, name] : kDecodeStats) {
      add({"capture_" + std::string(name) + "_total", kCounter,
           "The report's capture." + std::string(name) + "."},
          {}, health[stat]);
    }
    add(kConnections, {}, report_.connections);
    add(kServers, {},
        std::ranges::count_if(report_.servers, [](const auto& server) { return server.commands > 0; }));
    add(kSample, {}, report_.sample);
    add(kAgentInfo,
        {{"version", agent.version}, {"source", report_.source}, {"side", side_name(report_.side)}}, 1);
    add(kCapturing, {}, agent.is_capturing);
    add(kKeyNames, {{"fingerprint", view_.names.fingerprint()}}, 1);
    add(kRulesOk, {}, agent.is_rules_file_ok);
    add(kReloadFailures, {}, agent.rule_reload_failures);
    add(kAlertFailures, {}, agent.alertmanager_failures);
    add(kLostLines, {}, agent.lost_log_lines);
    if (view_.pods != nullptr) add(kKubernetesFailures, {}, view_.pods->failures());
    for (const auto& [name, help, value] : agent.others)
      add({name, name.ends_with("_total") ? kCounter : kGauge, help}, {}, value);
  }

  std::string text() const { return prometheus::TextSerializer().Serialize(families_); }

 private:
  template <typename Number>
  prometheus::ClientMetric& add(const Definition& definition, Labels labels, Number value) {
    auto place = places_.find(definition.name);
    if (place == places_.end()) {
      place = places_.emplace(definition.name, families_.size()).first;
      families_.push_back(
          {"keyheat_" + std::string(definition.name), std::string(definition.help), definition.type, {}});
    }
    prometheus::ClientMetric& metric = families_[place->second].metric.emplace_back();
    metric.label = std::move(labels);
    metric.counter.value = metric.gauge.value = static_cast<double>(value);
    return metric;
  }

  static Labels with(Labels labels, const char* name, std::string_view value) {
    labels.push_back({name, std::string(value)});
    return labels;
  }
  double rate(uint64_t count) const { return static_cast<double>(count) * per_second_; }

  void add_commands(const ServerSummary& server) {
    for (const auto& command : server.by_command) {
      const Labels labels{{"server", server.label}, {"command", std::string(command.name)}};
      add(kCommands, labels, command.in_all.calls);
      if (command.in_all.latency.count == 0) continue;
      auto& histogram = add(kDuration, labels, 0).histogram;
      histogram.sample_sum = to_seconds(command.in_all.latency.sum);
      for (size_t bucket = 0; bucket < command.buckets_in_all.size(); ++bucket) {
        histogram.sample_count += command.buckets_in_all[bucket];
        histogram.bucket.push_back({histogram.sample_count, bucket < kLatencyBounds.size()
                                                                ? to_seconds(kLatencyBounds[bucket])
                                                                : INFINITY});
      }
    }
    // Each starts from 0, or rate() would miss its first burst.
    for (const std::string_view name : std::span(kErrorClasses).subspan(1)) {
      const auto error = std::ranges::find(server.errors, name, &ServerSummary::ErrorSummary::name);
      add(kErrors, {{"server", server.label}, {"class", std::string(name)}},
          error == server.errors.end() ? 0 : error->in_all);
    }
  }

  // Returns the hot keys that got series.
  std::set<uint64_t> add_findings(const std::vector<const Finding*>& findings) {
    std::set<uint64_t> hot;
    std::set<uint64_t> big;
    for (const Finding* finding : findings) {
      if (!named_.admits(*finding)) continue;
      const bool is_first = (finding->is_hot() ? hot : big).insert(finding->key_hash).second;
      const Labels key{{"server", finding->server}, {"key", view_.names.show(finding->key)}};
      const Labels reason = with(key, "reason", reason_name(finding->reason));
      if (finding->is_hot()) {
        add(kHotKey, reason, finding->excess());
        add(kSeverity, reason, static_cast<int>(finding->severity));
      }
      if (finding->size && is_first) {
        const Labels typed = with(key, "type", type_name(finding->size->type));
        if (finding->size->bytes > 0) add(kBigBytes, typed, finding->size->bytes);
        if (finding->size->elements > 0) add(kBigElements, typed, finding->size->elements);
      }
      add(kFindingInfo,
          with(with(with(reason, "pattern", view_.names.show_pattern(finding->pattern)), "severity",
                    severity_name(finding->severity)),
               "advice", advice_for(*finding)),
          1);
      if (finding->clients.empty()) continue;
      const Finding::ClientShare& leader = finding->clients.front();
      const Pod pod = view_.pod_of(*finding, leader);
      Labels client = reason;
      client.insert(client.end(), {{"client", origin_text(leader.address, leader.info)},
                                   {"client_name", view_.names.show_client(leader.info.name)},
                                   {"client_library", view_.names.show_library(leader.info.library)},
                                   {"client_pod", pod.name},
                                   {"client_namespace", pod.space},
                                   {"client_workload", pod.workload}});
      add(kClientShare, client, leader.share);
    }
    return hot;
  }

  void add_key_rates(const Report::ServerReport& server, const std::set<uint64_t>& hot) {
    const Thresholds& limits = server.rules->thresholds;
    const double least_rate = report_.side == Side::kClient ? kClientSideFloor : limits.qps / 10;
    std::multimap<double, const KeySummary*, std::greater<>> leaders;
    for (const KeySummary& key : server.keys) {
      const double load =
          key.counts.scale() * std::max({rate(key.counts.accesses) / least_rate,
                                         rate(key.counts.bytes()) / (limits.bytes_per_second / 10),
                                         rate(key.counts.misses) / (limits.misses_per_second / 10)});
      if (load >= 1 && !hot.contains(key.hash)) leaders.emplace(load, &key);
    }
    const auto add_key = [&](const KeySummary& key) {
      const Labels labels{{"server", server.label}, {"key", view_.names.show(key.name)}};
      add_rates(labels, key.counts, kKeyOps, kKeyBytes, kKeyMisses);
      if (server.rules->ignores(key.name)) add(kKeyIgnored, labels, 1);
    };
    for (const KeySummary& key : server.found_keys) {
      if (hot.contains(key.hash)) add_key(key);
    }
    for (size_t shown = hot.size(); const auto& [load, key] : leaders) {
      if (shown++ < kMaxKeySeries) add_key(*key);
    }
  }

  void add_rates(const Labels& labels, const KeyCounts& counts, const Definition& ops,
                 const Definition& bytes, const Definition& misses) {
    const double scale = counts.scale();
    add(ops, with(labels, "op", "read"), rate(counts.reads()) * scale);
    add(ops, with(labels, "op", "write"), rate(counts.writes) * scale);
    add(bytes, with(labels, "direction", "in"), rate(counts.bytes_in) * scale);
    add(bytes, with(labels, "direction", "out"), rate(counts.bytes_out) * scale);
    add(misses, labels, rate(counts.misses) * scale);
  }

  // A pattern with no wildcard is a key, and has a key's floor.
  void add_patterns(const ServerSummary& server) {
    for (size_t shown = 0; const Patterns::Summary& summary : server.patterns) {
      const auto& [pattern, counts] = summary;
      if (summary.is_one_key() || rate(counts.estimated_accesses()) < kPatternFloor ||
          shown++ >= kMaxKeySeries)
        continue;
      add_rates({{"server", server.label}, {"pattern", view_.names.show_pattern(pattern)}}, counts,
                kPatternOps, kPatternBytes, kPatternMisses);
    }
  }

  void add_big_patterns(const std::string& server, const std::vector<const Finding*>& findings) {
    std::map<std::string_view, std::set<uint64_t>> keys;
    for (const Finding* finding : findings) {
      if (!finding->is_hot() && (keys.size() < kMaxKeySeries || keys.contains(finding->pattern)))
        keys[finding->pattern].insert(finding->key_hash);
    }
    for (const auto& [pattern, hashes] : keys)
      add(kBigKeys, {{"server", server}, {"pattern", view_.names.show_pattern(pattern)}}, hashes.size());
  }

  const Report& report_;
  const View& view_;
  double per_second_;
  NamedKeys named_;
  std::vector<prometheus::MetricFamily> families_;
  std::map<std::string, size_t, std::less<>> places_;
};

}  // namespace

std::string metrics_text(const Report& report, const AgentMetrics& agent, const View& view) {
  Scrape scrape(report, view);
  scrape.add_servers();
  scrape.add_agent(agent);
  return scrape.text();
}

}  // namespace keyheat
