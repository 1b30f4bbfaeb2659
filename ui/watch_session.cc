// The answer comes from a holder of the secret, and its names are escaped already.
#include "ui/watch_session.h"

#include <absl/strings/ascii.h>

#include <set>

#include "core/crypto.h"
#include "core/quantity.h"
#include "exporter/text_table.h"

namespace keyheat::ui {
namespace {

constexpr size_t kShownTotals = 5;

std::string client_of(const Json& row) {
  const std::string origin =
      row.contains("pod") ? row.value("namespace", "") + "/" + row.value("pod", "") : row.value("client", "");
  std::string name = row.value("name", "");
  if (name.empty()) name = row.value("process", row.value("user", ""));
  return name.empty() ? origin : fmt::format("{} ({})", origin, name);
}

std::string command_of(const Json& row) { return absl::AsciiStrToUpper(row.value("command", "")); }

std::string totals_text(const Json& rows, const char* title, std::string (*name_of)(const Json&)) {
  std::map<std::string, double> by_name;
  for (const Json& row : rows) by_name[name_of(row)] += row.value("calls", 0.0);
  std::vector<std::pair<std::string, double>> sorted(by_name.begin(), by_name.end());
  std::ranges::stable_sort(sorted, std::greater(), &std::pair<std::string, double>::second);
  std::vector<std::string> parts;
  for (const auto& [name, calls] : std::span(sorted).first(std::min(kShownTotals, sorted.size())))
    parts.push_back(fmt::format("{} {}", name, count_text(calls)));
  if (sorted.size() > kShownTotals) parts.push_back(fmt::format("and {} more", sorted.size() - kShownTotals));
  return fmt::format("{}: {}\n", title, fmt::join(parts, ", "));
}

}  // namespace

WatchSession::WatchSession(const WatchTerms& terms, double seconds, KeyNames names)
    : question_{{"id", random_text()},
                {"is_first", true},
                {"seconds", seconds},
                {"key_names", names},
                {"filter", terms}} {}

Json WatchSession::poll(const Ask& ask) {
  Json answer = ask(question_);
  if (answer.contains("error")) throw Failure("{}", answer.value("error", ""));
  question_["is_first"] = false;
  return answer;
}

std::string watch_text(const Json& answer, size_t top) {
  const Json& rows = answer.at("rows");
  double calls = 0;
  std::set<std::string> servers;
  std::set<std::string> clients;
  for (const Json& row : rows) {
    calls += row.value("calls", 0.0);
    servers.insert(row.value("server", ""));
    clients.insert(client_of(row));
  }
  std::string text =
      fmt::format("{} matching calls in {:.1f} s{}\n", count_text(calls), answer.value("seconds", 0.0),
                  servers.size() == 1 ? " on " + *servers.begin() : "");
  for (const Json& warning : answer.at("warnings"))
    text += fmt::format("warning: {}\n", warning.get<std::string>());
  if (rows.empty()) return text;
  text += totals_text(rows, "By client", client_of) + totals_text(rows, "By command", command_of);

  // The lines above name a lone server or client, which leaves room for the key.
  const auto without_lone = [&](std::vector<std::string> cells) {
    if (clients.size() == 1) cells.erase(cells.begin() + 6);
    if (servers.size() == 1) cells.erase(cells.begin() + 5);
    return cells;
  };
  TextTable table(
      without_lone({"CALLS", "ERRORS", "IN", "OUT", "LATENCY", "SERVER", "CLIENT", "COMMAND", "KEY"}));
  for (size_t index = 0; index < std::min(top, rows.size()); ++index) {
    const Json& row = rows[index];
    const Json& latency = row.at("mean_latency_seconds");
    table.add(without_lone({count_text(row.at("calls")), count_text(row.at("errors")),
                            size_text(row.at("bytes_in")), size_text(row.at("bytes_out")),
                            latency.is_null() ? "-" : fmt::format("{:.2f} ms", latency.get<double>() * 1000),
                            row.value("server", ""), client_of(row), command_of(row), row.value("key", "")}));
  }
  text += table.text();
  return rows.size() <= top
             ? text
             : text + fmt::format("\n{} more rows.\n", count_text(static_cast<double>(rows.size() - top)));
}

}  // namespace keyheat::ui
