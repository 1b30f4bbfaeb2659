// A figure that is not known is a dash, never a zero.
#include "scan/phrases.h"

#include "core/key_name.h"
#include "core/quantity.h"

namespace keyheat {
namespace {

std::string bytes_text(uint64_t bytes) { return size_text(static_cast<double>(bytes)); }
std::string share_or_dash(std::optional<double> share) { return share ? share_text(*share) : "-"; }
std::string number_or_dash(uint64_t number) { return number == 0 ? "-" : number_text(number); }

std::string memory_text(const ScannedKey& key) {
  return key.memory ? (key.memory_is_estimate ? "~" : "") + bytes_text(*key.memory) : "-";
}

std::string ttl_text(const ScannedKey& key) {
  if (key.ttl_ms >= 0) return span_text(static_cast<double>(key.ttl_ms) / 1000);
  return key.ttl_ms == ScannedKey::kNoTtl ? "none" : "-";
}

ScanTable largest_table(const ScanReport& report) {
  const std::vector<ScannedKey> keys = report.result.keyspace.largest();
  const bool has_servers = report.result.servers.size() > 1;
  const bool has_databases = std::ranges::any_of(keys, &ScannedKey::database);
  const auto row = [&](std::vector<std::string> cells, std::string server, std::string database,
                       std::string name) {
    if (has_servers) cells.push_back(std::move(server));
    if (has_databases) cells.push_back(std::move(database));
    cells.push_back(std::move(name));
    return cells;
  };
  ScanTable table{"Largest keys", row({"MEMORY", "TYPE", "ELEMENTS", "TTL"}, "SERVER", "DB", "KEY")};
  for (const ScannedKey& key : keys) {
    table.rows.push_back(
        row({memory_text(key), escape(key.type), number_or_dash(key.size.elements), ttl_text(key)},
            key.server, std::to_string(key.database), report.view.names.show(key.name)));
  }
  return table;
}

ScanTable shard_table(const ScanResult& result) {
  ScanTable table{"Shards", {"MEMORY", "SHARE", "KEYS", "NO TTL", "SERVER"}};
  if (result.servers.size() < 2) return table;
  for (size_t index = 0; const KeyTotals& shard : result.keyspace.servers()) {
    table.rows.push_back({memory_text(shard), share_text(shard.share_of(result.keyspace.totals())),
                          number_text(shard.keys), share_or_dash(shard.share_without_ttl()),
                          result.servers[index++].label});
  }
  return table;
}

ScanTable slot_table(const ScanReport& report) {
  ScanTable table{"Heavy slots", {"MEMORY", "OF SHARD", "KEYS", "SLOT", "SERVER", "LARGEST KEY"}};
  for (const HeavySlot& slot : report.result.keyspace.heavy_slots()) {
    if (table.rows.size() == report.top) break;
    const std::optional<int> number = report.number_of(slot);
    table.rows.push_back({memory_text(slot), share_text(slot.share), number_text(slot.keys),
                          number ? std::to_string(*number) : "-", report.result.servers[slot.server].label,
                          report.view.names.show(slot.largest_name)});
  }
  return table;
}

ScanTable type_table(const ScanReport& report) {
  ScanTable table{"Types", {"TYPE", "KEYS", "MEMORY", "LARGEST KEY"}};
  for (const auto& [name, type] : report.result.keyspace.types()) {
    table.rows.push_back(
        {escape(name), number_text(type.keys), memory_text(type), report.view.names.show(type.largest.name)});
  }
  return table;
}

}  // namespace

std::string number_text(uint64_t number) { return count_text(static_cast<double>(number)); }

std::string counted(uint64_t number, std::string_view noun) {
  return fmt::format("{} {}{}", number_text(number), noun, number == 1 ? "" : "s");
}

std::string share_text(double share) {
  if (share > 0 && share < 0.01) return "<1%";
  return share > 0.99 && share < 1 ? ">99%" : percent_text(share);
}

std::string span_text(double seconds) {
  if (seconds < 120) return fmt::format("{:.0f} s", seconds);
  if (seconds < 2 * 3600) return fmt::format("{:.0f} min", seconds / 60);
  return seconds < 2 * 86'400 ? fmt::format("{:.0f} h", seconds / 3600)
                              : count_text(seconds / 86'400) + " days";
}

std::string memory_text(const KeyTotals& totals) {
  if (totals.keys > 0 && totals.keys == totals.keys_with_unknown_memory) return "-";
  return (totals.estimated_memory + totals.keys_with_unknown_memory > 0 ? "~" : "") +
         bytes_text(totals.memory);
}

std::string headline_text(const ScanResult& result) {
  std::vector<std::string_view> labels;
  for (const ScannedServer& server : result.servers) labels.push_back(server.label);
  const KeyTotals& totals = result.keyspace.totals();
  return fmt::format("{} on {}{}", counted(totals.keys, "key"), fmt::join(labels, ", "),
                     totals.memory == 0 ? "" : ", holding " + memory_text(totals));
}

std::string no_findings_text(const ScanResult& result) {
  if (result.keyspace.totals().keys == 0) return "No key was looked at.";
  return result.is_partial() ? "No big key was in the part that was scanned." : "No findings.";
}

std::string memory_text(const BigKey& big) {
  if (!big.key.memory) return {};
  std::string text =
      fmt::format("{}{} of memory", big.key.memory_is_estimate ? "about " : "", bytes_text(*big.key.memory));
  if (!big.is_mostly_overhead) return text;
  return fmt::format("{}, though it holds only {}. {}", text, bytes_text(big.key.size.bytes),
                     big.key.has_consumer_groups
                         ? "The rest is its groups' consumers and unacknowledged entries; see XINFO GROUPS."
                         : "The rest is its name, or room that it no longer needs.");
}

std::string more_findings_text(const ScanReport& report) {
  const std::vector<BigKey>& keys = report.result.big_keys.keys();
  size_t hidden = report.result.big_keys.omitted_findings();
  for (size_t index = report.top; index < keys.size(); ++index) hidden += keys[index].findings.size();
  if (hidden == 0) return {};
  return fmt::format("{}; raise --top to see up to {}.", counted(hidden, "more finding"),
                     number_text(Finding::kMaxOfAKind));
}

ScanTable pattern_table(const ScanReport& report, const std::vector<ShownPattern>& patterns) {
  ScanTable table{"Patterns", {"MEMORY", "SHARE", "KEYS", "NO TTL"}};
  for (const TtlRange& range : kTtlRanges) table.headings.emplace_back(range.heading);
  if (report.traffic) table.headings.insert(table.headings.end(), {"READS", "WRITES", "HITS"});
  table.headings.emplace_back("PATTERN");
  for (const auto& [name, totals, burst, traffic] : patterns) {
    std::vector<std::string> row{memory_text(totals),
                                 share_text(totals.share_of(report.result.keyspace.totals())),
                                 number_text(totals.keys), share_or_dash(totals.share_without_ttl())};
    for (const uint64_t keys : totals.expiries.spread()) {
      const auto known = static_cast<double>(totals.keys - totals.keys_with_unknown_ttl);
      row.push_back(keys == 0 ? "" : share_text(static_cast<double>(keys) / known));
    }
    if (const std::optional<KeyCounts>& counts = traffic.counts) {
      row.insert(row.end(), {number_text(counts->reads()), number_text(counts->writes),
                             share_or_dash(counts->hit_ratio())});
    }
    row.resize(table.headings.size() - 1, "-");
    row.push_back(name);
    table.rows.push_back(std::move(row));
  }
  return table;
}

std::vector<ScanTable> other_tables(const ScanReport& report) {
  std::vector<ScanTable> tables{largest_table(report), shard_table(report.result), slot_table(report),
                                type_table(report)};
  std::erase_if(tables, [](const ScanTable& table) { return table.rows.empty(); });
  return tables;
}

}  // namespace keyheat
