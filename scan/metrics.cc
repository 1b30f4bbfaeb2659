// A scan in Prometheus's text format, for a textfile collector or a Pushgateway. --top bounds the series.
#include <prometheus/text_serializer.h>

#include "core/key_name.h"
#include "scan/report.h"

namespace keyheat {
namespace {

using Labels = std::vector<prometheus::ClientMetric::Label>;

struct Definition {
  std::string_view name;
  std::string_view help;
};

constexpr Definition kComplete{"complete", "1 if the scan looked at every key, and 0 if it is partial."};
constexpr Definition kTimestamp{"timestamp_seconds", "When the scan ended."};
constexpr Definition kDuration{"duration_seconds", "How long the scan took."};
constexpr Definition kFindings{"findings", "Findings of big keys."};
constexpr Definition kKeys{"keys", "Keys scanned on a server."};
constexpr Definition kMemory{"memory_bytes", "The memory of the keys scanned on a server."};
constexpr Definition kPatternKeys{"pattern_keys", "Keys of a pattern."};
constexpr Definition kPatternMemory{"pattern_memory_bytes", "The memory of a pattern's keys."};
constexpr Definition kPatternEstimated{"pattern_estimated_memory_bytes",
                                       "The part of a pattern's memory that is an estimate."};
constexpr Definition kPatternLasting{"pattern_keys_without_ttl", "Keys of a pattern that have no TTL."};
constexpr Definition kPatternTtls{"pattern_keys_by_ttl", "Keys of a pattern whose TTL is in a range."};
constexpr Definition kPatternReads{"pattern_reads", "Reads of a pattern over the agent's history."};
constexpr Definition kPatternWrites{"pattern_writes", "Writes of a pattern over the agent's history."};
constexpr Definition kPatternHits{"pattern_hit_ratio", "A pattern's hit ratio over the agent's history."};
constexpr Definition kHistory{"traffic_seconds", "The length of the agent's history."};
constexpr Definition kBurst{"expiry_burst_keys", "Keys that expire in one minute, where that is a burst."};
constexpr Definition kKeyMemory{"key_memory_bytes", "The memory of one of the largest keys."};
constexpr Definition kSlotMemory{"slot_memory_bytes", "The memory of a heavy slot's keys."};

class Gauges {
 public:
  explicit Gauges(std::string target) : target_(std::move(target)) {}

  template <typename Number>
  void add(const Definition& definition, Labels labels, Number value) {
    const std::string name = fmt::format("keyheat_scan_{}", definition.name);
    auto family = std::ranges::find(families_, name, &prometheus::MetricFamily::name);
    if (family == families_.end())
      family = families_.insert(family, {name, std::string(definition.help), prometheus::MetricType::Gauge});
    labels.insert(labels.begin(), {"target", target_});
    family->metric.push_back({.label = std::move(labels), .gauge = {static_cast<double>(value)}});
  }

  std::string text() const { return prometheus::TextSerializer().Serialize(families_); }

 private:
  std::string target_;
  std::vector<prometheus::MetricFamily> families_;
};

void add_pattern(Gauges& gauges, const ShownPattern& pattern) {
  const PatternTotals& totals = pattern.totals;
  const Labels labels{{"pattern", pattern.name}};
  gauges.add(kPatternKeys, labels, totals.keys);
  if (totals.keys_with_unknown_memory < totals.keys) gauges.add(kPatternMemory, labels, totals.memory);
  if (totals.estimated_memory > 0) gauges.add(kPatternEstimated, labels, totals.estimated_memory);
  if (totals.share_without_ttl()) gauges.add(kPatternLasting, labels, totals.keys_without_ttl);
  for (size_t range = 0; const uint64_t keys : totals.expiries.spread()) {
    const std::string name(kTtlRanges[range++].name);
    if (keys > 0) gauges.add(kPatternTtls, {labels.front(), {"ttl", name}}, keys);
  }
  if (pattern.burst) gauges.add(kBurst, labels, pattern.burst->keys);
  const std::optional<KeyCounts>& counts = pattern.traffic.counts;
  if (!counts) return;
  // A zero would be taken as proof.
  if (counts->reads() > 0 || pattern.traffic.usage() != Usage::kUnknown)
    gauges.add(kPatternReads, labels, counts->reads());
  gauges.add(kPatternWrites, labels, counts->writes);
  if (const std::optional<double> ratio = counts->hit_ratio()) gauges.add(kPatternHits, labels, *ratio);
}

}  // namespace

std::string scan_metrics(const ScanReport& report) {
  const ScanResult& result = report.result;
  const NamePolicy& names = report.view.names;
  Gauges gauges(result.target);
  gauges.add(kComplete, {}, result.is_partial() ? 0 : 1);
  gauges.add(kTimestamp, {}, result.ended_at / kSecond);
  gauges.add(kDuration, {}, to_seconds(result.ended_at - result.started_at));
  size_t findings = result.big_keys.omitted_findings();
  for (const BigKey& big : result.big_keys.keys()) findings += big.findings.size();
  if (result.keyspace.totals().keys > 0) gauges.add(kFindings, {}, findings);
  for (size_t index = 0; const KeyTotals& shard : result.keyspace.servers()) {
    const Labels labels{{"server", result.servers[index++].label}};
    gauges.add(kKeys, labels, shard.keys);
    gauges.add(kMemory, labels, shard.memory);
  }
  if (report.traffic && !report.traffic->servers.empty()) gauges.add(kHistory, {}, report.traffic->seconds);
  for (const ShownPattern& pattern : report.leading_patterns()) add_pattern(gauges, pattern);
  if (const std::optional<Expiries::Burst> burst = result.keyspace.expiries().burst(result.ended_at))
    gauges.add(kBurst, {{"pattern", "(all)"}}, burst->keys);
  for (const ScannedKey& key : result.keyspace.largest()) {
    gauges.add(kKeyMemory,
               {{"server", key.server},
                {"db", std::to_string(key.database)},
                {"key", names.show(key.name)},
                {"type", escape(key.type)}},
               key.memory.value_or(0));
  }
  const std::vector<HeavySlot>& slots = result.keyspace.heavy_slots();
  for (const HeavySlot& slot : std::span(slots).first(std::min(report.top, slots.size()))) {
    const std::optional<int> number = report.number_of(slot);
    gauges.add(kSlotMemory,
               {{"server", result.servers[slot.server].label},
                {"slot", number ? std::to_string(*number) : ""},
                {"key", names.show(slot.largest_name)}},
               slot.memory);
  }
  return gauges.text();
}

}  // namespace keyheat
