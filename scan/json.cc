// A scan as JSON. A figure that is not known is null.
#include "exporter/json.h"

#include <cmath>

#include "core/key_name.h"
#include "scan/report.h"

namespace keyheat {
namespace {

template <typename T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

double rounded(double share) { return std::round(share * 1e4) / 1e4; }

Json with_totals(Json json, const KeyTotals& totals) {
  const auto unless_unknown = [&](uint64_t value, uint64_t unknown) {
    return unknown > 0 && unknown == totals.keys ? Json() : Json(value);
  };
  json["keys"] = totals.keys;
  json["memory_bytes"] = unless_unknown(totals.memory, totals.keys_with_unknown_memory);
  json["estimated"] = totals.estimated_memory + totals.keys_with_unknown_memory > 0;
  json["estimated_memory_bytes"] = totals.estimated_memory;
  json["keys_without_ttl"] = unless_unknown(totals.keys_without_ttl, totals.keys_with_unknown_ttl);
  if (totals.keys_with_unknown_ttl > 0) json["keys_with_unknown_ttl"] = totals.keys_with_unknown_ttl;
  if (totals.keys_with_unknown_memory > 0) json["keys_with_unknown_memory"] = totals.keys_with_unknown_memory;
  return json;
}

void add_traffic(Json& json, const PatternTraffic& traffic) {
  json.update({{"reads", nullptr}, {"writes", nullptr}, {"hit_ratio", nullptr}});
  if (const std::optional<KeyCounts>& counts = traffic.counts) {
    json["reads"] = counts->reads();
    json["writes"] = counts->writes;
    if (const std::optional<double> ratio = counts->hit_ratio()) json["hit_ratio"] = rounded(*ratio);
  }
  json["usage"] = usage_name(traffic.usage());
}

Json pattern_json(const ShownPattern& pattern, const ScanReport& report) {
  const PatternTotals& totals = pattern.totals;
  Json json = with_totals({{"pattern", pattern.name}}, totals);
  json["memory_share"] = rounded(totals.share_of(report.result.keyspace.totals()));
  for (size_t range = 0; range < kTtlRanges.size(); ++range)
    json["keys_by_ttl"][std::string(kTtlRanges[range].name)] = totals.expiries.spread()[range];
  if (pattern.burst)
    json["expiry_burst"] = {{"from", pattern.burst->from_seconds}, {"keys", pattern.burst->keys}};
  if (report.traffic) add_traffic(json, pattern.traffic);
  if (report.result.servers.size() == 1) return json;
  for (const auto& [server, keys, memory] : totals.by_server) {
    json["shards"].push_back(
        {{"server", report.result.servers[server].label}, {"keys", keys}, {"memory_bytes", memory}});
  }
  return json;
}

Json key_json(const ScannedKey& key, const View& view) {
  Json json{{"key", view.names.show(key.name)},
            {"type", escape(key.type)},
            {"memory_bytes", or_null(key.memory)},
            {"estimated", key.memory_is_estimate},
            {"server", key.server},
            {"db", key.database}};
  if (key.size.bytes > 0) json.update({{"bytes", key.size.bytes}, {"bytes_exact", key.size.exact_bytes}});
  if (key.size.elements > 0) json["elements"] = key.size.elements;
  if (key.ttl_ms != ScannedKey::kUnknownTtl) json["no_expiry"] = key.ttl_ms == ScannedKey::kNoTtl;
  if (key.ttl_ms >= 0) json["ttl_seconds"] = key.ttl_ms / 1000;
  return json;
}

Json big_findings_json(const ScanReport& report) {
  Json list = Json::array();
  for (const BigKey& big : report.result.big_keys.keys()) {
    for (const Finding& finding : big.findings) {
      Json json = finding_json(finding, report.view);
      json["memory_bytes"] = or_null(big.key.memory);
      if (big.is_mostly_overhead) json["mostly_overhead"] = true;
      if (big.key.has_consumer_groups) json["consumer_groups"] = true;
      list.push_back(std::move(json));
    }
  }
  return list;
}

Json slot_json(const HeavySlot& slot, const ScanReport& report) {
  Json json = with_totals(
      {{"server", report.result.servers[slot.server].label}, {"slot", or_null(report.number_of(slot))}},
      slot);
  json["share_of_shard"] = rounded(slot.share);
  json["largest_key"] = report.view.names.show(slot.largest_name);
  return json;
}

template <typename Range, typename ToJson>
Json list_of(const Range& range, ToJson to_json) {
  Json list = Json::array();
  for (const auto& item : range) list.push_back(to_json(item));
  return list;
}

}  // namespace

std::string scan_json(const ScanReport& report) {
  const ScanResult& result = report.result;
  const Keyspace& keyspace = result.keyspace;
  Json json{{"findings", big_findings_json(report)},
            {"findings_omitted", result.big_keys.omitted_findings()},
            {"servers", list_of(result.servers, std::mem_fn(&ScannedServer::label))},
            {"keys_scanned", keyspace.totals().keys},
            {"memory_bytes", keyspace.totals().memory},
            {"partial", result.is_partial()},
            {"warnings", result.caveats.failures},
            {"notes", result.caveats.notes}};
  json["remarks"] = list_of(report.remarks, [](const Remark& remark) {
    return Json{{"kind", remark.kind}, {"pattern", or_null(remark.pattern)}, {"text", remark.text}};
  });
  if (report.traffic)
    json["traffic"] = {{"seconds", report.traffic->seconds}, {"servers", report.traffic->servers}};
  json["patterns"] =
      list_of(report.patterns, [&](const auto& pattern) { return pattern_json(pattern, report); });
  json["largest"] = list_of(keyspace.largest(), [&](const auto& key) { return key_json(key, report.view); });
  size_t index = 0;
  json["shards"] = list_of(keyspace.servers(), [&](const KeyTotals& shard) {
    return with_totals({{"server", result.servers[index++].label}}, shard);
  });
  json["heavy_slots"] =
      list_of(keyspace.heavy_slots(), [&](const auto& slot) { return slot_json(slot, report); });
  json["types"] = list_of(keyspace.types(), [&](const auto& type) {
    Json entry = with_totals({{"type", escape(type.first)}}, type.second);
    entry["largest"] = key_json(type.second.largest, report.view);
    return entry;
  });
  return json.dump(2) + "\n";
}

}  // namespace keyheat
