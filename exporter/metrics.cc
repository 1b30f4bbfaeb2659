// Chooses the series, and has prometheus-cpp write them.
#include "exporter/metrics.h"

#include <prometheus/text_serializer.h>

#include <cmath>
#include <map>
#include <set>
#include <span>

#include "core/key_name.h"
#include "exporter/programs.h"
#include "exporter/subject_labels.h"
#include "parser/commands.h"

namespace keyheat {
namespace {

using prometheus::MetricType;
using Labels = std::vector<prometheus::ClientMetric::Label>;

constexpr double kClientSideFloor = 5;
constexpr double kPatternFloor = 1;
constexpr size_t kBriefPatterns = 5;
constexpr size_t kTimeSeries = 5;  // Of each kind.
constexpr size_t kChannelSeries = 5;
constexpr double kChannelFloor = 10 << 10;
constexpr double kTimeFloor = 0.001;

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
                             "An estimate of the commands outside the sample windows of TLS."};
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
constexpr Definition kServerTime{"server_time_seconds_total", kCounter,
                                 "The time for which slow calls kept the server from others."};
constexpr Definition kUnattributed{"unattributed_seconds_total", kCounter,
                                   "Stalls of the server that no command explains."};
constexpr Definition kTimeShare{
    "server_time_ratio", kGauge,
    "The share of the last minute that a leading script, key, pattern or client took."};
constexpr Definition kSlowFinding{
    "slow_finding", kGauge, "A slow finding's peak: a share of the server's time, or seconds of a stall."};
constexpr Definition kSlowInfo{"slow_finding_info", kGauge,
                               "A slow finding's key, leading client and advice."};
constexpr Definition kFindingPeak{"finding_peak", kGauge,
                                  "A hot finding's peak, in the unit of its threshold."};
constexpr Definition kQueueFlow{"queue_elements_per_second", kGauge,
                                "What goes into and out of a big queue."};
constexpr Definition kLoadFinding{"load_finding", kGauge,
                                  "The peak of a storm, or of a hot pattern, slot, script or channel."};
constexpr Definition kLoadInfo{"load_finding_info", kGauge, "Such a finding's leading client and advice."};
constexpr Definition kChannelBytes{"channel_bytes_per_second", kGauge,
                                   "Bytes of a leading channel, averaged over the last minute."};
constexpr Definition kOpened{"connections_opened_total", kCounter, "New connections that sent a command."};
constexpr Definition kUnreadable{"unreadable_bytes_total", kCounter, "TLS bytes on a Redis port."};
constexpr Definition kUnreadShare{"unreadable_ratio", kGauge,
                                  "A program's unread share of a server's TLS bytes in the last minute."};
constexpr Definition kPackets{"capture_packets_total", kCounter, "Packets read."};
constexpr Definition kDropped{"capture_dropped_total", kCounter, "What the agent had no room for."};
constexpr Definition kConnections{"connections", kGauge, "Connections being followed."};
constexpr Definition kServers{"servers", kGauge, "Servers that had a command in the last minute."};
constexpr Definition kSample{"sample_ratio", kGauge,
                             "The share of the time that is watched. Below 1, rates are estimates."};
constexpr Definition kAgentInfo{"agent_info", kGauge, "The agent's version, source and side."};
constexpr Definition kKeyNames{"key_names_info", kGauge, "Agents with one fingerprint show key names alike."};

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
        per_second_(1 / std::max(to_seconds(report.to - report.from), 1.0)),
        is_brief_(report.servers.size() > kMaxDetailedServers) {}

  void add_servers() {
    std::map<std::string_view, std::vector<const Finding*>> by_server;
    for (const Finding& finding : report_.findings.current) by_server[finding.server].push_back(&finding);
    for (const Report::ServerReport& server : report_.servers) {
      if (server.encrypted_bytes_in_all > 0)
        add(kUnreadable, {{"server", server.label}}, server.encrypted_bytes_in_all);
      for (const UnreadTraffic& row : unread_of(report_, server)) {
        add(kUnreadShare, {{"server", server.label}, {"program", row.program ? row.program->text() : ""}},
            row.share);
      }
      if (server.by_command.empty()) continue;
      add(kServerInfo,
          {{"server", server.label},
           {"side", side_name(report_.side)},
           {"server_pod", server.pod.name},
           {"server_namespace", server.pod.space},
           {"server_workload", server.pod.workload}},
          1);
      if (is_private(server)) add(kPrivate, {{"server", server.label}}, 1);
      add_commands(server);
      add_time(server);
      add_key_rates(server, add_findings(by_server[server.label]));
      add_big_patterns(server.label, by_server[server.label]);
      add_patterns(server);
      add_channels(server);
      add(kOpened, {{"server", server.label}}, server.connections_in_all);
      by_server.erase(server.label);
      serialize();
    }
    // Such as a fleet's.
    for (const auto& [server, findings] : by_server) add_findings(findings);
  }

  void add_agent(std::string_view version) {
    const Health& health = report_.health;
    for (const Kind kind : kKinds) {
      add(kFindings, {{"kind", std::string(kind_name(kind))}},
          std::ranges::count(report_.findings.current, kind,
                             [](const Finding& finding) { return finding.info().kind(); }));
    }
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
        {{"version", std::string(version)}, {"source", report_.source}, {"side", side_name(report_.side)}},
        1);
    add(kKeyNames, {{"fingerprint", view_.names.fingerprint()}}, 1);
    for (const auto& [name, help, value] : report_.metrics)
      add({name, name.ends_with("_total") ? kCounter : kGauge, help}, {}, value);
  }

  std::string text() {
    serialize();
    size_t bytes = 0;
    for (const std::string& text : texts_) bytes += text.size();
    std::string all;
    all.reserve(bytes);
    for (std::string& text : texts_) all += std::exchange(text, {});
    return all;
  }

 private:
  // The library's form of a series is many times the size of its text, so they are written out a server at a
  // time.
  void serialize() {
    texts_.resize(families_.size());
    for (size_t index = 0; index < families_.size(); ++index) {
      prometheus::MetricFamily& family = families_[index];
      if (family.metric.empty()) continue;
      const std::string text = prometheus::TextSerializer().Serialize(
          {{family.name, family.help, family.type, std::exchange(family.metric, {})}});
      const size_t after_help_and_type = text.find('\n', text.find('\n') + 1) + 1;
      texts_[index].append(text, texts_[index].empty() ? 0 : after_help_and_type);
    }
  }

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

  void add_histogram(const Labels& labels, const Latency& latency, const LatencyBuckets& buckets) {
    if (latency.count == 0) return;
    auto& histogram = add(kDuration, labels, 0).histogram;
    histogram.sample_sum = to_seconds(latency.sum);
    for (size_t bucket = 0; bucket < buckets.size(); ++bucket) {
      histogram.sample_count += buckets[bucket];
      histogram.bucket.push_back({histogram.sample_count, bucket < kLatencyBounds.size()
                                                              ? to_seconds(kLatencyBounds[bucket])
                                                              : INFINITY});
    }
  }

  void add_commands(const ServerSummary& server) {
    const Labels of_server{{"server", server.label}};
    CommandCounts all;
    LatencyBuckets buckets{};
    for (const auto& command : server.by_command) {
      const Labels labels = with(of_server, "command", command.name);
      add(kCommands, labels, command.in_all.calls);
      if (!is_brief_) add_histogram(labels, command.in_all.latency, command.buckets_in_all);
      all += command.in_all;
      std::ranges::transform(buckets, command.buckets_in_all, buckets.begin(), std::plus());
    }
    if (is_brief_) add_histogram(of_server, all.latency, buckets);
    // Queries divide by keyheat_sample_ratio themselves, so this has only what TLS adds to that.
    const auto seen = static_cast<double>(all.calls);
    const double unseen = std::round((seen + server.unseen_commands_in_all) * report_.sample - seen);
    if (unseen > 0) add(kUnseen, of_server, unseen);
    // Each starts from 0, or rate() would miss its first burst.
    for (const std::string_view name : std::span(kErrorClasses).subspan(1)) {
      const auto error = std::ranges::find(server.errors, name, &ServerSummary::ErrorSummary::name);
      if (error != server.errors.end() || !is_brief_ || name == "OOM" || name == "READONLY" || name == "ERR")
        add(kErrors, with(of_server, "class", name), error == server.errors.end() ? 0 : error->in_all);
    }
  }

  void add_time(const ServerSummary& server) {
    const Labels of_server{{"server", server.label}};
    // One that may be slow starts from 0, or rate() would miss its first slow call.
    for (const auto& command : server.by_command) {
      const Nanos time = TimeSummary::of(server.time.commands_in_all, command.name);
      if (time > 0 || (!is_brief_ && find_command(command.name).max_cost(0) == Command::kUnbounded))
        add(kServerTime, with(of_server, "command", command.name), to_seconds(time));
    }
    add(kUnattributed, of_server, to_seconds(server.time.unattributed_in_all));
    std::set<std::pair<std::string_view, std::string>> added;
    for (const auto& [kind, name, seconds] : time_rows(server, view_, is_brief_ ? 1 : kTimeSeries)) {
      if (kind != "command" && kind != "stalls" && seconds * per_second_ >= kTimeFloor &&
          added.emplace(kind, name).second)
        add(kTimeShare, with(with(of_server, "subject", kind), "name", name), seconds * per_second_);
    }
  }

  void add_other(const Finding& finding) {
    Labels labels{{"server", finding.server}, {"reason", std::string(finding.info().name)}};
    for (const auto& [name, value] : subject_labels(finding, view_.names)) labels.push_back({name, value});
    // Two clients may differ only in what no label shows.
    if (!others_.insert(labels).second) return;
    add(finding.slow ? kSlowFinding : kLoadFinding, with(labels, "severity", severity_name(finding.severity)),
        finding.value);
    if (finding.slow) labels.push_back({"key", finding.has_key() ? view_.names.show(finding.name) : ""});
    if (const std::optional<int> slot = view_.slot_of(finding); slot && !finding.slow)
      labels.push_back({"slot", std::to_string(*slot)});
    add(finding.slow ? kSlowInfo : kLoadInfo, with_advice(with_client(std::move(labels), finding), finding),
        1);
  }

  static Labels with_advice(Labels labels, const Finding& finding) {
    const Advice advice = advice_for(finding);
    labels.insert(labels.end(), {{"advice", advice.text()},
                                 {"advice_code", std::string(advice.code)},
                                 {"first_step", advice.first_step()}});
    return labels;
  }

  Labels with_client(Labels labels, const Finding& finding) const {
    const Finding::ClientShare* leader = finding.leading_client();
    if (leader == nullptr) return labels;
    const Pod pod = view_.pod_of(finding, *leader);
    labels.insert(labels.end(), {{"client", origin_text(leader->address, leader->info)},
                                 {"client_name", view_.names.show_client(leader->info.name)},
                                 {"client_library", view_.names.show_library(leader->info.library)},
                                 {"client_program", program_text(leader->info)},
                                 {"client_pod", pod.name},
                                 {"client_namespace", pod.space},
                                 {"client_workload", pod.workload}});
    return labels;
  }

  // Returns the hot keys that got series.
  std::set<uint64_t> add_findings(const std::vector<const Finding*>& findings) {
    std::set<uint64_t> hot;
    std::set<uint64_t> big;
    for (const Finding* finding : findings) {
      if (!named_.admits(*finding)) continue;
      if (!finding->is_of_key()) {
        add_other(*finding);
        continue;
      }
      const bool is_first = (finding->is_hot() ? hot : big).insert(finding->id).second;
      const Labels key{{"server", finding->server}, {"key", view_.names.show(finding->name)}};
      const Labels reason = with(key, "reason", finding->info().name);
      if (finding->is_hot()) {
        add(kHotKey, reason, finding->excess());
        add(kFindingPeak, reason, finding->value);
        add(kSeverity, reason, static_cast<int>(finding->severity));
      }
      if (finding->size && is_first) {
        const Labels typed = with(key, "type", type_name(finding->size->type));
        if (finding->size->bytes > 0) add(kBigBytes, typed, finding->size->bytes);
        if (finding->size->elements > 0) add(kBigElements, typed, finding->size->elements);
        if (const std::optional<Finding::Queue>& queue = finding->usage.queue) {
          add(kQueueFlow, with(key, "direction", "in"), queue->in);
          add(kQueueFlow, with(key, "direction", "out"), queue->out);
        }
      }
      Labels info = with_advice(reason, *finding);
      info.insert(info.end(), {{"pattern", view_.names.show_pattern(finding->pattern)},
                               {"severity", std::string(severity_name(finding->severity))},
                               {"role", std::string(role_name(finding->usage.role))}});
      add(kFindingInfo, std::move(info), 1);
      if (const Finding::ClientShare* leader = finding->leading_client())
        add(kClientShare, with_client(reason, *finding), leader->share);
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
      if (summary.is_one_key() || rate(counts.accesses) * counts.scale() < kPatternFloor ||
          shown++ >= (is_brief_ ? kBriefPatterns : kMaxKeySeries))
        continue;
      add_rates({{"server", server.label}, {"pattern", view_.names.show_pattern(pattern)}}, counts,
                kPatternOps, kPatternBytes, kPatternMisses);
    }
  }

  void add_channels(const ServerSummary& server) {
    for (size_t shown = 0; const auto& [name, counts] : server.channels) {
      if (shown++ == (is_brief_ ? 1 : kChannelSeries) ||
          rate(counts.bytes()) * server.scale() < kChannelFloor)
        break;
      const Labels labels{{"server", server.label}, {"channel", view_.names.show(name)}};
      add(kChannelBytes, with(labels, "direction", "in"), rate(counts.bytes_in) * server.scale());
      add(kChannelBytes, with(labels, "direction", "out"), rate(counts.bytes_out()) * server.scale());
    }
  }

  void add_big_patterns(const std::string& server, const std::vector<const Finding*>& findings) {
    std::map<std::string_view, std::set<uint64_t>> keys;
    for (const Finding* finding : findings) {
      if (finding->is_big() && (keys.size() < kMaxKeySeries || keys.contains(finding->pattern)))
        keys[finding->pattern].insert(finding->id);
    }
    for (const auto& [pattern, hashes] : keys)
      add(kBigKeys, {{"server", server}, {"pattern", view_.names.show_pattern(pattern)}}, hashes.size());
  }

  const Report& report_;
  const View& view_;
  double per_second_;
  bool is_brief_;
  NamedKeys named_;
  std::set<Labels> others_;                         // Of the findings about anything but a key.
  std::vector<prometheus::MetricFamily> families_;  // With the series that are not serialized yet.
  std::vector<std::string> texts_;                  // By family.
  std::map<std::string, size_t, std::less<>> places_;
};

}  // namespace

std::string metrics_text(const Report& report, const View& view, std::string_view version) {
  Scrape scrape(report, view);
  scrape.add_servers();
  scrape.add_agent(version);
  return scrape.text();
}

}  // namespace keyheat
