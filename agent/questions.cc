// A watch is asked again each second under one id, and each answer has all that it has counted.
#include "agent/questions.h"

#include "core/key_name.h"
#include "core/quantity.h"
#include "parser/commands.h"

namespace keyheat {
namespace {

constexpr double kMaxWatchSeconds = 600;
constexpr size_t kAllRows = 100'000;

}  // namespace

Json Questions::answer(const Json& question) {
  try {
    return question.contains("unmask") ? unmask(question.at("unmask")) : watch(question);
  } catch (const Failure& failure) {
    return {{"error", failure.what()}};
  } catch (const Json::exception&) {
    return {{"error", "it does not understand the question; use the same version of keyheat as it does"}};
  }
}

Health Questions::health() {
  return hub_.call([](const Analysis& analysis) { return analysis.aggregates().health(); });
}

WatchFilter Questions::filter_of(const Json& given) {
  const auto text_of = [&](const char* name) {
    return given.contains(name) ? std::optional(given[name].get<std::string>()) : std::nullopt;
  };
  WatchFilter filter{text_of("key"), text_of("prefix"), text_of("pattern"), text_of("client"), {}, {},
                     view_.names};
  if (unescape(filter.prefix.value_or("")).size() > kWholeNameBytes)
    throw Failure("only the first {} bytes of a name are kept; give a shorter --prefix", kWholeNameBytes);
  if (const std::optional<std::string> name = text_of("command")) {
    filter.command = find_command(*name).id;
    if (filter.command == 0 && *name != "other")
      throw Failure("it knows no command \"{}\"; give one word, such as CONFIG, or `other`", escape(*name));
  }
  if (!filter.client || view_.pods == nullptr) return filter;
  const std::shared_ptr<const Report> report = snapshots_.get({kAllRows});
  for (const ServerSummary& server : report->servers) {
    for (const auto& [client, counts] : server.clients) {
      const Pod pod = view_.known_pod_of(server, client);
      if (pod && (*filter.client == pod.name || *filter.client == pod.space + "/" + pod.name))
        filter.pod_addresses.push_back(client.address);
    }
  }
  return filter;
}

Questions::Open Questions::open(const Json& question) {
  const std::scoped_lock lock(watches_mutex_);
  std::erase_if(watches_,
                [](const auto& entry) { return entry.second.watch->is_abandoned(monotonic_now()); });
  const std::string id = question.at("id");
  if (const auto known = watches_.find(id); known != watches_.end()) return known->second;
  if (!question.at("is_first"))
    throw Failure("it has restarted, or was not asked for too long, and has lost the counts");
  if (watches_.size() >= kMaxWatches) throw Failure("{} watches are open already; try again", kMaxWatches);
  const double seconds = question.at("seconds");
  if (seconds <= 0 || seconds > kMaxWatchSeconds)
    throw Failure("a watch lasts at most {} s", kMaxWatchSeconds);
  WatchFilter filter = filter_of(question.at("filter"));
  const Health before = health();
  // No worker has passed this yet, so all of them start together.
  const Nanos from = tick_end(monotonic_now() + kMillisecond);
  const auto ticks = static_cast<Nanos>(std::ceil(seconds * kTicksPerSecond));
  const auto watch = std::make_shared<Watch>(std::move(filter), from, from + ticks * kTick);
  hub_.watches().add(watch);
  return watches_[id] = {watch, before};
}

Json Questions::watch(const Json& question) {
  const auto [watch, before] = open(question);
  const Nanos until = std::clamp(hub_.evaluated_until(), watch->from(), watch->until());
  const WatchRows rows = watch->read(monotonic_now());
  Json answer{{"rows", rows_json(rows, question)},
              {"seconds", to_seconds(until - watch->from())},
              {"done", until == watch->until()},
              {"cut", rows.omitted_calls > 0},
              {"omitted_calls", rows.omitted_calls}};
  Json& warnings = answer["warnings"] = Json::array();
  if (rows.omitted_calls > 0) {
    warnings.push_back(fmt::format("cut at {} rows, which leaves out {} calls; narrow the question",
                                   count_text(WatchRows::kMax),
                                   count_text(static_cast<double>(rows.omitted_calls))));
  }
  const Health now = health();
  const auto rose = [&, was = before](Stat stat) { return now[stat] > was[stat]; };
  if (now.dropped() > before.dropped() || rose(Stat::kGapBytes) || rose(Stat::kUndecodedBytes) ||
      rose(Stat::kLostKeys))
    warnings.push_back("some traffic was lost meanwhile, so counts may be low");
  if (rose(Stat::kUnpairedCommands))
    warnings.push_back("some replies were not paired, so errors and bytes out may be low");
  if (hub_.call(std::mem_fn(&Analysis::is_sampling)))
    warnings.push_back("some or all of the traffic is sampled, and counts are only of what was seen");
  if (until == watch->until()) {
    const std::scoped_lock lock(watches_mutex_);
    watches_.erase(question.at("id").get<std::string>());
  }
  return answer;
}

Json Questions::rows_json(const WatchRows& rows, const Json& question) {
  std::map<uint64_t, Analysis::KnownServer> servers;
  for (Analysis::KnownServer& server : hub_.call(std::mem_fn(&Analysis::known_servers)))
    servers[server.id.hash()] = std::move(server);
  std::vector<const WatchRow*> sorted;
  for (const auto& [id, row] : rows.rows) {
    // A row with no call has only the reply to one that came before the watch.
    if (row.calls > 0 && servers.contains(row.server)) sorted.push_back(&row);
  }
  std::ranges::sort(sorted, [](const WatchRow* a, const WatchRow* b) {
    return std::tie(b->calls, a->key, a->command, a->info.name) <
           std::tie(a->calls, b->key, b->command, b->info.name);
  });
  const NamePolicy names = view_.names.in_mode(question.at("key_names"));
  Json json = Json::array();
  for (const WatchRow* row : sorted) {
    const Analysis::KnownServer& server = servers[row->server];
    if (question.at("filter").value("server", server.label) != server.label) continue;
    const Pod pod = view_.known_pod_of({.pod = server.pod}, {.address = row->address, .info = row->info});
    Json& entry = json.emplace_back(Json{{"server", server.label}});
    entry.update(client_json(row->address, row->info, names, pod));
    entry.update(
        {{"name", names.show_client(row->info.name)},
         {"command", all_commands()[row->command].name},
         {"key", row->key ? names.show(*row->key) : ""},
         {"calls", row->calls},
         {"errors", row->errors},
         {"bytes_in", row->bytes_in},
         {"bytes_out", row->bytes_out},
         {"mean_latency_seconds", row->latency.count > 0 ? Json(row->latency.mean_seconds()) : Json()},
         {"max_latency_seconds", row->latency.count > 0 ? Json(to_seconds(row->max_latency)) : Json()}});
  }
  return json;
}

void Questions::add_names(const Finding& finding, std::deque<Name>& names) {
  names.push_back({finding.subject == Subject::kSlot ? Name::Kind::kTag : Name::Kind::kKey, finding.name});
  for (const std::string& other :
       {finding.pattern, finding.script, finding.slow ? finding.slow->cause.script : ""}) {
    if (!other.empty()) names.push_back({Name::Kind::kKey, other});
  }
  for (const std::string& key : finding.keys) names.push_back({Name::Kind::kKey, key});
  for (const Finding::ClientShare& client : finding.clients()) {
    if (!client.info.name.empty()) names.push_back({Name::Kind::kClient, client.info.name});
  }
}

void Questions::remember(const Finding& finding) {
  // Big keys come in floods, and are still on their server to be found.
  if (finding.is_big()) return;
  const std::scoped_lock lock(names_mutex_);
  add_names(finding, remembered_);
  while (remembered_.size() > kMaxRemembered) remembered_.pop_front();
}

Json Questions::unmask(const std::string& masked) {
  std::unique_lock lock(names_mutex_);
  std::deque<Name> names = remembered_;
  lock.unlock();
  const std::shared_ptr<const Report> report = snapshots_.get({kAllRows, true});
  for (const Finding& finding : report->findings.current) add_names(finding, names);
  for (const Finding& finding : report->ended) add_names(finding, names);
  for (const Timeline::Snapshot::Key& key : report->timeline.keys)
    names.push_back({Name::Kind::kKey, key.summary.name});
  for (const ServerSummary& server : report->servers) {
    for (const KeySummary& key : server.keys) names.push_back({Name::Kind::kKey, key.name});
    for (const Patterns::Summary& summary : server.patterns)
      names.push_back({Name::Kind::kKey, summary.pattern});
    for (const ServerSummary::Channel& channel : server.channels)
      names.push_back({Name::Kind::kKey, channel.name});
    for (const auto& [client, counts] : server.clients) {
      for (const std::string& name : {client.info.name, client.info.user})
        names.push_back({Name::Kind::kClient, name});
    }
  }
  const std::string start = plain_start(masked);
  const NamePolicy masking = view_.names.in_mode(KeyNames::kMasked);
  for (const auto& [kind, bytes] : names) {
    if (kind == Name::Kind::kTag) {
      if (view_.names.show_tag(bytes) == masked) return {{"name", escape(hash_tag(bytes))}};
    } else if (bytes.starts_with(start) &&
               (kind == Name::Kind::kKey ? masking.is_shown_as(bytes, masked)
                                         : masking.show_client(bytes) == masked)) {
      return {{"name", NamePolicy().show(bytes)}, {"is_cut", is_cut(bytes)}};
    }
  }
  return Json::object();
}

}  // namespace keyheat
