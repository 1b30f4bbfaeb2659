// The view model's rows as text.
#include <absl/strings/ascii.h>
#include <fmt/ranges.h>

#include "core/quantity.h"
#include "exporter/text.h"
#include "ui/tables.h"

namespace keyheat::ui {
namespace {

using RowsById = std::map<std::string, const Row*>;

std::string name_text(const std::string& name) { return name.empty() ? "\"\"" : name; }

std::string rate_text(double rate) {
  return rate > 0 && rate < 10 ? fmt::format("{:.1f}", std::max(rate, 0.1)) : count_text(rate);
}

std::string with_note(const std::string& main, const std::string& note) {
  return note.empty() ? main : fmt::format("{} ({})", main, note);
}

std::string shares_text(const std::vector<ViewModel::Client>& clients) {
  std::vector<std::string> shares;
  for (const ViewModel::Client& client : clients)
    shares.push_back(with_note(client.name, client.about) + " " + percent_text(client.share));
  return fmt::format("{}", fmt::join(shares, ", "));
}

Row incident_row(const ViewModel::Incident& incident) {
  const std::string kind = absl::AsciiStrToUpper(fmt::format("{}", fmt::join(incident.kinds, "+")));
  const Tone below_critical = incident.severity == "warning" ? Tone::kWarning : Tone::kInfo;
  Row row{.id = incident.server + "\n" + incident.key,
          .cells = {kind, name_text(incident.key), incident.why.empty() ? "-" : incident.why.front().peak,
                    incident.clients.empty() ? "-" : incident.clients.front().name, incident.severity,
                    incident.server, incident.when},
          .tone = incident.severity == "critical" ? Tone::kCritical : below_critical,
          .detail = {fmt::format("{} {}  on {}  [{}]", kind, name_text(incident.key),
                                 with_note(incident.server, incident.place), incident.severity)}};
  std::vector<std::string> why;
  for (const auto& [peak, rest] : incident.why) why.push_back(peak + rest);
  std::string who = shares_text(incident.clients);
  if (!incident.episode_clients.empty())
    who += " now; over the episode " + shares_text(incident.episode_clients);
  if (!incident.commands.empty()) who += "; with " + incident.commands;
  auto& paragraphs = row.detail.paragraphs;
  paragraphs.push_back({"why", fmt::format("{}", fmt::join(why, "; "))});
  if (!incident.clients.empty()) paragraphs.push_back({"who", who});
  if (!incident.waiting.empty()) paragraphs.push_back({"wait", incident.waiting});
  for (const auto& [lead, remedy, rest] : incident.advice)
    paragraphs.push_back({"do", fmt::format("{}{}{}", lead, remedy, rest)});
  paragraphs.push_back({"when", incident.when});
  row.words = who + "\n" + incident.place + "\n" + incident.masked;
  return row;
}

Row key_row(const ViewModel::Key& key, const RowsById& findings) {
  const auto size = static_cast<double>(key.size);
  const auto elements = static_cast<double>(key.elements);
  const std::string elements_text = elements > 0 ? count_text(elements) + " el" : "-";
  Row row{.id = key.server + "\n" + key.key,
          .cells = {name_text(key.key), key.server, key.now ? key.mark + rate_text(*key.now) : "-",
                    key.mark + rate_text(key.rate), key.mark + size_text(key.bytes),
                    key.mark + rate_text(key.misses), size > 0 ? size_text(size) : elements_text, ""},
          .weights = {key.now.value_or(0), key.rate, key.bytes, key.misses, std::max(size, elements)}};
  if (key.history.contains("accesses")) row.trend = key.history.at("accesses");
  row.words = key.masked;
  if (const auto found = findings.find(row.id); found != findings.end()) {
    row.tone = found->second->tone;
    row.detail = found->second->detail;
  } else {
    row.detail = {fmt::format("{}  on {}", row.cells[0], row.cells[1]),
                  {{"do", "Nothing: it has no finding. `keyheat watch --key` shows who uses it."}}};
  }
  row.detail.paragraphs.push_back(
      {"load", fmt::format("{} accesses/s, {}{} of them writes; {}/s", row.cells[3], key.mark,
                           rate_text(key.writes), row.cells[4])});
  return row;
}

Row pattern_row(const ViewModel::Pattern& pattern) {
  return {.cells = {name_text(pattern.pattern), pattern.server, pattern.mark + rate_text(pattern.rate),
                    pattern.mark + size_text(pattern.bytes), pattern.mark + rate_text(pattern.misses),
                    pattern.hit_ratio ? percent_text(*pattern.hit_ratio) : "-"},
          .weights = {0, pattern.rate, pattern.bytes, pattern.misses},
          .watch = {{"pattern", pattern.pattern}, {"server", pattern.server}}};
}

Row client_row(const ViewModel::Client& client) {
  return {.cells = {with_note(client.name, client.about), client.server, client.mark + rate_text(client.rate),
                    client.mark + size_text(client.bytes), percent_text(client.share)},
          .weights = {0, client.rate, client.bytes},
          .watch = {{"client", client.filter}, {"server", client.server}}};
}

Row server_row(const ViewModel::Server& server) {
  return {.cells = {with_note(server.server, server.place), server.mark + rate_text(server.now),
                    server.mark + rate_text(server.rate),
                    server.latency ? fmt::format("{:.2f} ms", *server.latency * 1000) : "-",
                    server.mark + rate_text(server.errors), ""},
          .weights = {server.now, server.rate},
          .trend = server.history};
}

Row time_row(const ViewModel::Time& time) {
  return {.cells = {name_text(time.name), time.kind, time.server, seconds_text(time.seconds),
                    percent_text(time.share)}};
}

Row health_row(const std::pair<std::string, std::string>& pair) {
  return {.cells = {pair.first, pair.second}};
}

// A row with no detail of its own shows its cells in full.
void complete(Row& row, const std::vector<Column>& columns) {
  const bool is_plain = row.detail.title.empty();
  if (is_plain) row.detail.title = row.cells[0];
  for (size_t index = 0; index < columns.size(); ++index) {
    if (columns[index].kind == Column::kNumber || columns[index].kind == Column::kTrend) continue;
    row.words += "\n" + row.cells[index];
    if (is_plain) row.id += row.cells[index] + "\n";
    if (is_plain && index > 0) row.detail.paragraphs.push_back({"", row.cells[index]});
  }
  for (double& rate : row.trend) rate = std::max(rate, 0.0);
  absl::AsciiStrToLower(&row.words);
}

template <typename Entry, typename MakeRow>
Table table(std::string title, std::vector<Column> columns, const std::string& why_empty,
            const std::vector<Entry>& entries, MakeRow make_row) {
  Table made{std::move(title), std::move(columns), why_empty};
  for (const Entry& entry : entries) complete(made.rows.emplace_back(make_row(entry)), made.columns);
  return made;
}

}  // namespace

Tables tables_of(const ViewModel& model) {
  const double to = std::clamp(model.to, 0.0, 1e11);
  Tables tables{.clock = (model.is_history ? time_text(to).substr(0, 10) + " " : "") +
                         clock_text(to).substr(0, 8) + "Z",
                .span = fmt::format("{:.0f} s", to - model.from),
                .key_names = model.key_names,
                .caveats = fmt::format("{}", fmt::join(model.caveats, "; ")),
                .warnings = model.warnings,
                .findings_omitted = model.findings_omitted,
                .is_history = model.is_history};
  const Column server{"SERVER", Column::kName, model.servers.size() > 1 ? 1 : Column::kOptional};
  const Column now{model.live ? "NOW/s" : "PEAK/s", Column::kNumber, 0, Order::kNow};
  const Column rate{"AVG/s", Column::kNumber, 0, Order::kRate};
  const Column bytes{"BYTES/s", Column::kNumber, 0, Order::kBytes};
  const Column misses{"MISS/s", Column::kNumber, 2, Order::kMisses};
  const Column trend{"TREND", Column::kTrend, 3};
  const std::vector<Column> of_findings{{"FOUND", Column::kWord},
                                        {"KEY", Column::kName},
                                        {"WHY (PEAK)", Column::kName},
                                        {"WHO", Column::kName},
                                        {"LEVEL", Column::kWord, 2},
                                        server,
                                        {"WHEN", Column::kWord, Column::kOptional + 1}};
  auto& all = tables.all;
  all[Tables::kFindings] = table("Findings", of_findings, model.empty.findings, model.findings, incident_row);
  RowsById findings;
  for (const Row& row : all[Tables::kFindings].rows) findings.emplace(row.id, &row);
  all[Tables::kKeys] =
      table("Keys",
            {{"KEY", Column::kName},
             server,
             now,
             rate,
             bytes,
             misses,
             {"SIZE", Column::kNumber, 2, Order::kSize},
             trend},
            model.empty.keys, model.keys, [&](const ViewModel::Key& key) { return key_row(key, findings); });
  all[Tables::kPatterns] =
      table("Patterns", {{"PATTERN", Column::kName}, server, rate, bytes, misses, {"HITS"}}, model.empty.keys,
            model.patterns, pattern_row);
  all[Tables::kClients] = table("Clients", {{"CLIENT", Column::kName}, server, rate, bytes, {"SHARE"}},
                                model.empty.traffic, model.clients, client_row);
  all[Tables::kServers] = table(
      "Servers", {{"SERVER", Column::kName}, now, rate, {"LATENCY"}, {"ERR/s", Column::kNumber, 4}, trend},
      model.empty.traffic, model.servers, server_row);
  all[Tables::kEnded] = table("Ended", of_findings, model.empty.ended, model.ended, incident_row);
  all[Tables::kTime] = table(
      "Time", {{"SERVER TIME OF", Column::kName}, {"KIND", Column::kWord}, server, {"TOTAL"}, {"SHARE"}},
      model.empty.time, model.time, time_row);
  std::vector<std::pair<std::string, std::string>> health;
  for (const std::string& note : model.time_notes) health.emplace_back("server time", note);
  for (const std::string& warning : model.warnings) health.emplace_back("warning", warning);
  health.insert(health.end(), model.health.begin(), model.health.end());
  all[Tables::kCapture] =
      table("Capture", {{"CAPTURE", Column::kWord}, {"", Column::kName}}, "", health, health_row);
  return tables;
}

}  // namespace keyheat::ui
