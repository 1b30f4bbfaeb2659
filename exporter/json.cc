// Every name passes through the view's policy or escape(), so each string is valid UTF-8.
#include "exporter/json.h"

#include <cmath>

#include "core/key_name.h"
#include "exporter/programs.h"

namespace keyheat {
namespace {

// An object with room for its fields, since growing one copies them.
Json object(size_t fields) {
  Json json = Json::object();
  json.get_ref<Json::object_t&>().reserve(fields);
  return json;
}

double rounded(double value, double scale = 1e4) { return std::round(value * scale) / scale; }

Json number(double value) {
  const bool is_whole = value >= 100 || value == std::floor(value);
  return is_whole && value < 1e18 ? Json(std::llround(value)) : Json(rounded(value));
}

void add_pod(Json& json, const std::string& prefix, const Pod& pod) {
  if (!pod) return;
  json[prefix + "namespace"] = pod.space;
  json[prefix + "pod"] = pod.name;
  json[prefix + "workload"] = pod.workload;
}

Json shares_json(const std::vector<Finding::ClientShare>& clients, const Finding& finding, const View& view) {
  Json json = Json::array();
  for (const auto& client : clients) {
    json.push_back(client_json(client.address, client.info, view.names, view.pod_of(finding, client)));
    json.back()["share"] = rounded(client.share);
  }
  return json;
}

void add_counts(Json& json, const KeyCounts& counts) {
  json["accesses"] = counts.accesses;
  json["reads"] = counts.reads();
  json["writes"] = counts.writes;
  json["misses"] = counts.misses;
  json["bytes_in"] = counts.bytes_in;
  json["bytes_out"] = counts.bytes_out;
  if (counts.unseen < 0.5) return;
  json["estimated_accesses"] = std::llround(counts.estimate(counts.accesses));
  json["estimated_bytes"] = std::llround(counts.estimate(counts.bytes()));
}

void add_size(Json& json, const Finding& finding, const KeySize& size) {
  json["type"] =
      finding.module_type.empty() ? std::string(type_name(size.type)) : escape(finding.module_type);
  json["exact"] = !finding.lower_bound;
  if (size.bytes > 0) {
    json["bytes"] = size.bytes;
    json["bytes_exact"] = size.exact_bytes;
  }
  if (size.elements > 0) {
    json["elements"] = size.elements;
    json["elements_exact"] = size.exact_elements;
  }
  if (finding.database != kUnknownDatabase) json["db"] = finding.database;
  json["growing"] = finding.growing;
  json["no_expiry"] = finding.expiry == SizeObservation::Expiry::kNone;
}

void add_commands(Json& json, const ServerSummary& server) {
  Json calls = Json::object();
  Json latency = Json::object();
  Json errors = Json::object();
  for (const auto& command : server.by_command) {
    const std::string name(command.name);
    if (command.in_span.calls > 0) calls[name] = command.in_span.calls;
    if (command.in_span.latency.count > 0)
      latency[name] = rounded(command.in_span.latency.mean_seconds(), 1e7);
  }
  for (const auto& error : server.errors) {
    if (error.in_span > 0) errors[std::string(error.name)] = error.in_span;
  }
  json["commands"] = server.commands;
  json["by_command"] = std::move(calls);
  json["mean_latency_seconds"] = std::move(latency);
  json["errors"] = std::move(errors);
}

double server_seconds(Nanos time) { return rounded(to_seconds(time), 1e6); }

void add_time(Json& json, const Report::ServerReport& server, const View& view) {
  Json& commands = json["server_seconds_by_command"] = Json::object();
  for (const TimeSummary::Row& row : server.time.commands) commands[row.name] = server_seconds(row.time);
  Json& scripts = json["scripts"] = Json::array();
  for (const TimeSummary::Row& row : server.time.scripts)
    scripts.push_back(
        {{"script", view.names.show_script(row.name)}, {"server_seconds", server_seconds(row.time)}});
  json["unattributed_seconds"] = server_seconds(server.time.unattributed);
  if (server.time_limit != TimeLimit::kNone) json["server_time_note"] = time_limit_text(server.time_limit);
}

void add_cause(Json& json, const Cause& cause, const View& view) {
  if (!cause.command.empty()) json["command"] = cause.command;
  if (!cause.script.empty()) json["script"] = view.names.show_script(cause.script);
  json["key"] = cause.key ? view.names.show(*cause.key) : "";
}

void add_subject(Json& json, const Finding& finding, const View& view) {
  if (finding.slow) return add_cause(json, finding.slow->cause, view);
  json["key"] = finding.is_of_key() ? view.names.show(finding.name) : "";
  if (finding.subject == Subject::kSlot) json["tag"] = view.names.show_tag(finding.name);
  if (finding.subject == Subject::kPattern) json["miss_share"] = rounded(finding.miss_share);
  if (finding.subject == Subject::kChannel) {
    json["channel"] = view.names.show(finding.name);
    if (finding.fan_out > 0) json["fan_out"] = rounded(finding.fan_out, 10);
  }
  if (finding.error != 0) json["error_class"] = kErrorClasses[finding.error];
  if ((finding.error != 0 || finding.subject == Subject::kScript) && !finding.commands.empty())
    json["command"] = finding.commands.front().command;
  if (finding.subject != Subject::kScript) return;
  if (!finding.script.empty()) json["script"] = view.names.show_script(finding.script);
  for (const std::string& key : finding.keys) json["keys"].push_back(view.names.show(key));
}

void add_usage(Json& json, const Finding& finding, const View& view) {
  const Finding::Usage& usage = finding.usage;
  json["role"] = role_name(usage.role);
  if (usage.role == KeyRole::kLock && usage.tries > 0) json["failed_share"] = rounded(usage.failed_tries);
  if (!usage.queue) return;
  json["queue"] = {{"in_per_second", number(usage.queue->in)},
                   {"out_per_second", number(usage.queue->out)},
                   {"producers", shares_json(usage.queue->producers, finding, view)},
                   {"consumers", shares_json(usage.queue->consumers, finding, view)}};
}

Json server_json(const Report::ServerReport& server, Side side, const View& view) {
  Json json = object(20);
  json["server"] = server.label;
  json["side"] = side_name(side);
  add_pod(json, "server_", server.pod);
  if (server.unseen_commands_in_span > 0) {
    json["estimated"] = true;
    json["estimated_commands"] = std::llround(static_cast<double>(server.commands) * server.scale());
  }
  add_commands(json, server);
  add_time(json, server, view);
  Json& keys = json["keys"] = Json::array();
  for (const KeySummary& key : server.keys) {
    Json& entry = keys.emplace_back(object(10));
    entry["key"] = view.names.show(key.name);
    add_counts(entry, key.counts);
    entry["server_seconds"] = server_seconds(TimeSummary::of(server.time.keys, key.hash));
    entry["error"] = key.error;
    entry["dbs"] = key.databases.list();
  }
  Json& patterns = json["patterns"] = Json::array();
  for (const auto& [pattern, counts] : server.patterns) {
    Json& entry = patterns.emplace_back(object(10));
    entry["pattern"] = view.names.show_pattern(pattern);
    add_counts(entry, counts);
    entry["server_seconds"] = server_seconds(TimeSummary::of(server.time.patterns, pattern));
    const std::optional<double> ratio = counts.hit_ratio();
    entry["hit_ratio"] = ratio ? Json(rounded(*ratio)) : Json();
  }
  Json& clients = json["clients"] = Json::array();
  for (const auto& [client, counts] : server.clients) {
    Json& entry = clients.emplace_back(
        client_json(client.address, client.info, view.names, view.known_pod_of(server, client)));
    entry["share"] =
        rounded(static_cast<double>(counts.commands) / std::max(static_cast<double>(server.commands), 1.0));
    entry["commands"] = counts.commands;
    entry["bytes_in"] = counts.bytes_in;
    entry["bytes_out"] = counts.bytes_out;
    entry["server_seconds"] = server_seconds(TimeSummary::of(server.time.clients, client.id));
    entry["connections_opened"] = counts.connections;
  }
  Json& channels = json["channels"] = Json::array();
  for (const auto& [name, counts] : server.channels) {
    channels.push_back({{"channel", view.names.show(name)},
                        {"messages", counts.messages},
                        {"deliveries", counts.deliveries()},
                        {"bytes_in", counts.bytes_in},
                        {"bytes_out", counts.bytes_out()}});
  }
  return json;
}

Json capture_json(const Report& report, const View& view) {
  const Health& health = report.health;
  Json json{{"source", report.source},
            {"from", view.unix_seconds(report.from)},
            {"to", view.unix_seconds(report.to)},
            {"sample", report.sample},
            {"key_names", view.names.mode_name()},
            {"packets", health[Stat::kPackets]},
            {"dropped", health.dropped()}};
  if (view.is_live) json["connections"] = report.connections;
  for (const auto& [stat, name] : kDecodeStats) json[std::string(name)] = health[stat];
  for (const auto& [stat, name] : kDropReasons) json["dropped_by_reason"][std::string(name)] = health[stat];
  for (const auto& [stat, name] : kOtherTraffic) json["other_packets"][std::string(name)] = health[stat];
  Json& unreadable = json["unreadable"] = Json::array();
  for (const ServerSummary& server : report.servers) {
    if (server.encrypted_bytes_in_span == 0) continue;
    unreadable.push_back(
        {{"server", server.label}, {"reason", "tls"}, {"bytes", server.encrypted_bytes_in_span}});
    unreadable.back()["programs"] = unread_json(report, server);
  }
  return json;
}

}  // namespace

Json client_json(const Address& address, const ClientInfo& info, const NamePolicy& names, const Pod& pod) {
  Json json = object(10);
  json["client"] = address.text();
  add_pod(json, "", pod);
  add_program(json, info.program.get());
  if (info.via_proxy) json["via_proxy"] = true;
  if (!info.name.empty()) json["name"] = names.show_client(info.name);
  if (!info.library.empty()) json["library"] = names.show_library(info.library);
  if (!info.user.empty()) json["user"] = names.show_client(info.user);
  return json;
}

Json finding_json(const Finding& finding, const View& view) {
  Json json = object(40);
  json["kind"] = kind_name(finding.info().kind());
  json["reason"] = finding.info().name;
  json["subject"] = subject_name(finding.subject);
  json["severity"] = severity_name(finding.severity);
  json["server"] = finding.server;
  add_pod(json, "server_", finding.server_pod);
  add_subject(json, finding, view);
  json["pattern"] =
      finding.has_key() || !finding.pattern.empty() ? view.names.show_pattern(finding.pattern) : "";
  add_usage(json, finding, view);
  if (const std::optional<SlowSums>& slow = finding.slow) {
    json["calls"] = slow->calls;
    json["server_seconds"] = rounded(slow->seconds, 1e6);
    json["waiting_commands"] = slow->waiting_commands;
    json["waiting_seconds"] = rounded(slow->waiting_seconds, 1e6);
  }
  if (finding.waits_for) {
    add_cause(json["waits_for"], finding.waits_for->cause, view);
    json["waits_for"]["share"] = rounded(finding.waits_for->share);
  }
  if (!finding.rule.empty()) json["rule"] = finding.rule;
  json["value"] = number(finding.value);
  json["threshold"] = number(finding.threshold);
  if (finding.estimated) json["estimated"] = true;
  if (finding.size) add_size(json, finding, *finding.size);
  json["first_seen"] = view.unix_seconds(finding.first_seen);
  json["last_seen"] = view.unix_seconds(finding.last_seen);
  if (!finding.ended_by.empty()) {
    json["ended"] = true;
    json["ended_by"] = finding.ended_by;
  }
  if (const std::optional<int> slot = view.slot_of(finding)) json["slot"] = *slot;
  json["clients"] = shares_json(finding.clients(), finding, view);
  if (!finding.is_big()) json["episode_clients"] = shares_json(finding.episode_clients, finding, view);
  Json& commands = json["commands"] = Json::object();
  for (const auto& [command, share] : finding.commands) commands[std::string(command)] = rounded(share);
  Json& history = json["history"] = Json::array();
  for (const auto& [time, value] : finding.history)
    history.push_back(Json::array({view.unix_seconds(time), number(value)}));
  if (finding.bytes_per_access > 0) json["bytes_per_access"] = number(finding.bytes_per_access);
  json["advice"] = advice_text(finding, view);
  json["advice_code"] = advice_for(finding).code;
  return json;
}

Json findings_json(const std::vector<Finding>& findings, const View& view) {
  Json json = Json::array();
  for (const Finding& finding : findings) json.push_back(finding_json(finding, view));
  return json;
}

Json report_json(const Report& report, const View& view) {
  Json json = object(6);
  Json& servers = json["servers"] = Json::array();
  for (const Report::ServerReport& server : report.servers) {
    if (!server.by_command.empty()) servers.push_back(server_json(server, report.side, view));
  }
  json["findings"] = findings_json(report.findings.current, view);
  json["findings_omitted"] = report.findings.omitted;
  json["ended_findings"] = findings_json({report.ended.begin(), report.ended.end()}, view);
  json["capture"] = capture_json(report, view);
  Json& warnings = json["warnings"] = Json::array();
  for (const Diagnostic& warning : warnings_of(report, view.is_live)) warnings.push_back(warning.text());
  return json;
}

}  // namespace keyheat
