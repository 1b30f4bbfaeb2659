// Findings first, then each server's keys, patterns and clients.
#include "exporter/text.h"

#include <absl/strings/ascii.h>

#include <map>

#include "core/quantity.h"
#include "exporter/text_layout.h"
#include "exporter/text_table.h"

namespace keyheat {
namespace {

constexpr size_t kShownCommands = 8;
constexpr size_t kShownClients = 5;

std::string count(uint64_t value) { return count_text(static_cast<double>(value)); }
std::string size(uint64_t value) { return size_text(static_cast<double>(value)); }

std::string why_text(const Finding& finding, const View& view) {
  std::string text = fmt::format("{}: {}{}{}", finding.info().name, peak_text(finding),
                                 threshold_text(finding), details_text(finding));
  if (finding.size) return text;
  const Nanos began = finding.first_seen - finding.lead_time;
  if (const std::optional<int> slot = view.slot_of(finding); slot && finding.subject == Subject::kSlot)
    text += fmt::format(", slot {}", *slot);
  return fmt::format("{}, from {} for {:.1f} s", text, clock_text(view.unix_seconds(began)),
                     to_seconds(finding.last_seen - began));
}

std::string who_text(const Finding& finding, const View& view) {
  std::vector<std::string> clients;
  for (const auto& client : std::span(finding.clients()).first(std::min<size_t>(3, finding.clients().size())))
    clients.push_back(fmt::format("{} {}", client_text(client.address, client.info, view.names),
                                  percent_text(client.share)));
  return fmt::format("{}{}{}", fmt::join(clients, ", "), finding.commands.empty() ? "" : "; with ",
                     commands_text(finding, 3));
}

// The findings of one subject and kind, worst first.
std::string key_text(const std::vector<const Finding*>& findings, const View& view) {
  const Finding& worst = *findings.front();
  std::string text = fmt::format(
      "\n{} {}  on {}  [{}]\n", absl::AsciiStrToUpper(std::string(kind_name(worst.info().kind()))),
      subject_text(worst, view.names), worst.server, severity_name(worst.severity));
  for (const Finding* finding : findings)
    text += labelled(finding == &worst ? "why" : "", why_text(*finding, view));
  if (!worst.clients().empty()) text += labelled("who", who_text(worst, view));
  if (const std::string waiting = waiting_text(worst, view.names); !waiting.empty())
    text += labelled("wait", waiting);
  return text + labelled("do", advice_text(worst, view));
}

std::string counts_text(const ServerSummary& server) {
  std::vector<std::string> commands;
  std::vector<std::string> errors;
  for (const auto& command : server.by_command) {
    if (commands.size() < kShownCommands)
      commands.push_back(fmt::format("{} {}", command.name, count(command.in_span.calls)));
  }
  if (server.by_command.size() > kShownCommands) commands.emplace_back("...");
  for (const auto& error : server.errors)
    errors.push_back(fmt::format("{} {}", error.name, count(error.in_span)));
  return fmt::format("\nSERVER {}  {} commands: {}\n{}", server.label, count(server.commands),
                     fmt::join(commands, ", "),
                     errors.empty() ? "" : fmt::format("  errors: {}\n", fmt::join(errors, ", ")));
}

std::string time_table(const Report::ServerReport& server, const View& view) {
  TextTable table({"SERVER TIME", "OF", "NAME"});
  for (const auto& [kind, name, seconds] : time_rows(server, view, kShownClients))
    table.add({seconds_text(seconds), std::string(kind), name});
  const bool has_note = server.time_limit != TimeLimit::kNone && !server.time.commands.empty();
  return table.text() + (has_note ? labelled("note", std::string(time_limit_text(server.time_limit))) : "");
}

std::string server_text(const Report::ServerReport& server, const View& view) {
  TextTable keys({"ACCESSES", "READS", "WRITES", "MISSES", "IN", "OUT", "KEY"});
  for (const KeySummary& key : server.keys) {
    const KeyCounts& counts = key.counts;
    const std::string error = key.error == 0 ? "" : fmt::format(" (+{})", count(key.error));
    keys.add({count(counts.accesses) + error, count(counts.reads()), count(counts.writes),
              count(counts.misses), size(counts.bytes_in), size(counts.bytes_out),
              view.names.show(key.name)});
  }
  TextTable patterns({"ACCESSES", "HITS", "IN", "OUT", "PATTERN"});
  for (const Patterns::Summary& summary : server.patterns) {
    if (summary.is_one_key()) continue;
    const auto& [pattern, counts] = summary;
    const std::optional<double> ratio = counts.hit_ratio();
    patterns.add({count(counts.accesses), ratio ? percent_text(*ratio) : "-", size(counts.bytes_in),
                  size(counts.bytes_out), view.names.show_pattern(pattern)});
  }
  TextTable clients({"COMMANDS", "IN", "OUT", "CLIENT"});
  for (const auto& [client, counts] :
       std::span(server.clients).first(std::min(kShownClients, server.clients.size()))) {
    clients.add({count(counts.commands), size(counts.bytes_in), size(counts.bytes_out),
                 client_text(client.address, client.info, view.names)});
  }
  TextTable channels({"MESSAGES", "DELIVERIES", "OUT", "CHANNEL"});
  for (const auto& [name, counts] :
       std::span(server.channels).first(std::min(kShownClients, server.channels.size())))
    channels.add({count(counts.messages), count(counts.deliveries()), size(counts.bytes_out()),
                  view.names.show(name)});
  return counts_text(server) + keys.text() + patterns.text() + channels.text() + clients.text() +
         time_table(server, view);
}

}  // namespace

std::string clock_text(double unix_seconds) { return time_text(unix_seconds).substr(11); }

std::string findings_text(const Findings& findings, const View& view, size_t top) {
  std::string text = findings.current.empty() ? "\nNo findings.\n" : "";
  std::map<Kind, size_t> shown;
  size_t hidden = findings.omitted;
  for (const std::vector<const Finding*>& group : group_findings(findings.current))
    shown[group.front()->info().kind()]++ < top ? void(text += key_text(group, view))
                                                : void(hidden += group.size());
  if (hidden > 0)
    text += fmt::format("\n{} more findings; raise --top to see the worst {} of each kind.\n", count(hidden),
                        count(Finding::kMaxOfAKind));
  return text;
}

std::string report_text(const Report& report, const View& view, size_t top) {
  const uint64_t packets = report.health[Stat::kPackets];
  std::string text = fmt::format("{} packets", count(packets));
  if (report.to > 0)
    text += fmt::format(" over {:.1f} s, from {}", to_seconds(report.to - report.from),
                        time_text(view.unix_seconds(report.from)));
  text += "\n";
  for (const Diagnostic& warning : warnings_of(report, view.is_live))
    text += fmt::format("warning: {}\n", warning.text());
  if (report.servers.empty()) return text;
  text += findings_text(report.findings, view, top);
  for (const Report::ServerReport& server : report.servers) {
    if (!server.by_command.empty()) text += server_text(server, view);
  }
  return text;
}

}  // namespace keyheat
