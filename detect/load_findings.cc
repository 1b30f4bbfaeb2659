// When a finding about load starts, how severe it is, and when it ends.
#include <bit>

#include "detect/loads.h"
#include "detect/worst.h"

namespace keyheat {
namespace {

constexpr double kSecondsToKnowMisses = 20;
constexpr double kMinMissShareRise = 0.3;
constexpr int kMinKeysOfTag = 8;
constexpr double kCommandsPerConnection = 5;  // What accepting and closing one costs a server.
constexpr double kMinCulpritShare = 0.05;
constexpr uint64_t kMinLatencySamples = 10;
constexpr Nanos kKeptQuiet = 2 * kSecond;

}  // namespace

template <typename Test>
void Loads::erase_if(Test test) {
  with_findings_.clear();
  absl::erase_if(subjects_, [&](Subjects::value_type& entry) {
    const bool is_erased = test(entry);
    if (is_erased) --subjects_by_server_[entry.second.server];
    if (!is_erased && entry.second.open) with_findings_.push_back(&entry.second);
    return is_erased;
  });
}

void Loads::evaluate(const TickContext& context, std::span<const ScriptKeys> scripts) {
  const Nanos now = context.tick.now;
  keys_parts_.reset();
  script_rates_.clear();
  for (const ScriptKeys& script : scripts) {
    if (const Source* source = follow_script(script, now)) script_rates_[source] = script.rate;
  }
  erase_if([&](Subjects::value_type& entry) {
    Source& source = entry.second;
    const Level level = level_of(source, context);
    if (level.is_over) extend(entry, level, context);
    if (source.open && now - source.open->over_until > servers_[source.server].thresholds().hold)
      end(entry, "cooled");
    if (context.tick.crosses(kSecond)) on_second(source, level, now);
    // One that is often busy is remembered, so that its next burst is known to be usual.
    const bool is_often_busy = source.subject != Subject::kSlot && source.subject != Subject::kScript &&
                               source.usual.usual() >= threshold_of(source) / 10;
    const double quiet_seconds = to_seconds(now - source.seen_at);
    return !source.open && quiet_seconds > (is_often_busy ? Baseline::kMaxSeconds : to_seconds(kKeptQuiet));
  });
}

// A finding stays with its script, though another that shares its keys may come to lead.
Loads::Source* Loads::follow_script(const ScriptKeys& script, Nanos now) {
  const auto id_for = [&](uint32_t tag) {
    return id_of(*servers_[script.server].server, Subject::kScript, Reason::kQps, tag);
  };
  const auto known = std::ranges::find_if(script.scripts, [&](uint32_t tag) {
    const auto found = subjects_.find(id_for(tag));
    return found != subjects_.end() && found->second.open;
  });
  const uint32_t tag = known == script.scripts.end() ? script.scripts.front() : *known;
  const auto found = subjects_.find(id_for(tag));
  Source* source = found != subjects_.end()
                       ? &found->second
                       : add(id_for(tag), script.server, Subject::kScript, Reason::kQps, now);
  if (source == nullptr) return nullptr;
  if (const auto name = script_names_.find(tag); name != script_names_.end()) source->name = name->second;
  source->keys = script.keys;
  source->usual = script.baseline;
  source->this_second = script.attribution;
  source->seen_at = now;
  if (script.is_sampled) source->sampled_at = now;
  return source;
}

Loads::Level Loads::level_of(Source& source, const TickContext& context) {
  const Nanos now = context.tick.now;
  const SlidingSum::Step step = step_of(now - 1);
  Level level;
  if (source.subject == Subject::kPattern) {
    level = pattern_level(source, now);
  } else if (source.subject == Subject::kSlot) {
    level = slot_level(source, context);
  } else {
    level.rate = source.rate(now);
    if (source.subject == Subject::kChannel) {
      const double in = source.total.sum(step);
      const double out = std::max(level.rate, source.seen.sum(step));
      level = {.rate = in + out, .part = in > 0 ? out / in : 0};
    }
    if (const auto script = script_rates_.find(&source); script != script_rates_.end())
      level.rate = script->second;
    level.value = level.rate;
    level.is_over = level.value >= threshold_of(source);
  }
  // Scaled up, one chance sighting could pass for a storm.
  if (level.is_over && source.subject != Subject::kScript && now - source.sampled_at <= kSustained) {
    const SlidingSum& sum = source.subject == Subject::kChannel ? source.seen : source.amount;
    level.is_over = sum.nonempty_ticks(step, kTick / kStepLength) >= kMinSampledTicks;
  }
  return level;
}

Loads::Level Loads::pattern_level(Source& source, Nanos now) {
  const double threshold = threshold_of(source);
  const double misses = source.rate(now);
  const double share = misses / std::max(source.total.sum(step_of(now - 1)), 1.0);
  const bool is_known = servers_[source.server].traffic_seconds >= kSecondsToKnowMisses;
  const double usual_share = source.usual_miss_share.usual();
  const bool is_unusual =
      source.usual.is_burst(misses) || (usual_share > 0 && share >= usual_share + kMinMissShareRise);
  source.is_attributed = is_known && misses >= threshold / 4 && (is_unusual || source.open);
  return {misses, misses, share,
          is_known && misses >= threshold && share > 0.5 && is_unusual &&
              !(source.this_second.empty() && source.recent.empty()) &&
              !is_explained_by_keys(source, misses, threshold, now)};
}

Loads::Level Loads::slot_level(Source& source, const TickContext& context) {
  const Nanos now = context.tick.now;
  const ServerState& server = servers_[source.server];
  const double accesses = source.rate(now);
  const double all = std::max({server.command_rate, server.access_rate, accesses, 1.0});
  const double needed = std::max(server.thresholds().share_min_qps, server.thresholds().share * all);
  source.is_attributed = context.has_shares && accesses >= needed / 4;
  return {accesses / all, accesses, 0,
          context.has_shares && accesses >= needed && std::popcount(source.spread) >= kMinKeysOfTag &&
              !(source.this_second.empty() && source.recent.empty()) &&
              !is_explained_by_keys(source, accesses, needed, now)};
}

// Whether one key, or keys that have findings of their own, make up most of it and leave too little.
bool Loads::is_explained_by_keys(const Source& source, double rate, double threshold, Nanos now) {
  const auto id_for = [&](uint16_t server, Subject subject, std::string_view name) {
    return id_of(*servers_[server].server, subject, Reason::kRule, hash_bytes(name));
  };
  if (!keys_parts_) {
    keys_parts_.emplace();
    hot_keys_.visit_trackers([&](const Tracker& key) {
      const auto add_to = [&](Subject subject, std::string_view name, double amount, bool has_finding) {
        KeysPart& part = (*keys_parts_)[id_for(key.server(), subject, name)];
        part = {part.with_findings + (has_finding ? amount : 0), std::max(part.busiest, amount)};
      };
      const double accesses = key.rate(Measure::kAccesses, now);
      if (const std::string_view tag = hash_tag(key.name()); !tag.empty()) {
        add_to(Subject::kSlot, tag, accesses,
               key.is_over(Reason::kShare, now) || key.scripted_rate(now) >= accesses / 2);
      }
      const ServerState& server = servers_[key.server()];
      if (const double misses = key.rate(Measure::kMisses, now);
          misses >= server.thresholds().misses_per_second / 4) {
        add_to(Subject::kPattern, server.server->patterns().pattern_of(key.name()), misses,
               key.is_over(Reason::kMisses, now));
      }
    });
  }
  const KeysPart part = (*keys_parts_)[id_for(
      source.server, source.subject,
      source.subject == Subject::kSlot ? hash_tag(source.name) : std::string_view(source.name))];
  const double explained = std::max(part.with_findings, part.busiest);
  return explained >= rate / 2 && rate - explained < threshold;
}

void Loads::extend(Subjects::value_type& entry, const Level& level, const TickContext& context) {
  const Nanos now = context.tick.now;
  Source& source = entry.second;
  const ServerState& server = servers_[source.server];
  const bool starts = !source.open;
  if (starts) source.open = {{{.reason = source.reason, .first_seen = now}}, source.recent};
  OpenFinding& open = *source.open;
  if (starts) open.episode.lead_time = source.amount.age(step_of(now - 1)) * kStepLength;
  if (open.mark_over(now, now)) {
    open.usual_before = source.usual.usual();
    open.latency_before = server.baseline_latency;
  }
  if (level.value >= open.episode.value) open.part = level.part;
  open.episode.extend(level.value, now);
  open.episode.threshold = threshold_of(source);
  open.episode.estimated = open.episode.estimated || now - source.sampled_at <= kSustained;
  add_point(open.history, {now, level.value}, kSecond);
  open.grade(severity(source, level, context), now, server.thresholds().hold, log_);
  if (starts) log_.on_start(finding(entry, log_.is_live()));
}

Severity Loads::severity(const Source& source, const Level& level, const TickContext& context) const {
  if (!source.open) return Severity::kInfo;
  const OpenFinding& open = *source.open;
  const ServerState& server = servers_[source.server];
  if (!open.is_sustained() || (source.subject == Subject::kSlot && !server.server->is_cluster()))
    return Severity::kInfo;
  // It explains a rise in the others' latency only if it rose too, is much of the server's load, and nothing
  // else is known to keep the server busy.
  const double commands = level.rate * (source.reason == Reason::kConnections ? kCommandsPerConnection : 1);
  const bool is_much = source.subject == Subject::kChannel ? level.rate >= server.byte_rate / 2
                                                           : commands >= server.command_rate / 3;
  const bool is_cause =
      context.has_shares && is_much && level.rate >= 2 * open.usual_before && server.waiting_share() < 0.5;
  if (is_cause && has_doubled(open.latency_before, open.others_latency)) return Severity::kCritical;
  const bool others_wait =
      is_cause && open.latency_before > 0 &&
      open.others_latency >= std::max(1.5 * open.latency_before, open.latency_before + 0.0005);
  // A pattern has a finding only while its misses are unusual.
  const bool is_unusual = source.subject == Subject::kPattern || source.usual.is_burst(level.rate);
  return source.reason == Reason::kErrors || is_unusual || others_wait ? Severity::kWarning : Severity::kInfo;
}

void Loads::on_second(Source& source, const Level& level, Nanos now) {
  const bool is_over = source.open && now - source.open->over_until < kSecond;
  if (is_over) source.open->attribution.add(source.this_second);
  source.recent.fade(0.25);
  source.recent.add(source.this_second);
  source.this_second.fade(0);
  source.usual.add(level.rate, is_over);
  // While it has a finding, its usual share stays what it was, and its usual rate ends the finding in time.
  if (source.subject == Subject::kPattern && level.rate > 0 &&
      (!is_over || now - source.open->over_since > 4 * 60 * kSecond))
    source.usual_miss_share.add(level.part, false);
  for (SlidingSum* sum : {&source.amount, &source.total, &source.seen}) sum->forget_old(step_of(now - 1));
  if (!source.open) return;

  OpenFinding& open = *source.open;
  if (open.others_this_second.count >= kMinLatencySamples) {
    const double latency = std::exchange(open.others_this_second, {}).mean_seconds();
    open.others_latency += (latency - open.others_latency) / 4;
  }
  open.culprits.clear();
  for (const Finding::ClientShare& client : source.recent.clients(open.episode.info().measure)) {
    if (client.share >= kMinCulpritShare) open.culprits.push_back(client.id);
  }
}

void Loads::end(Subjects::value_type& entry, std::string_view cause) {
  if (entry.second.open) log_.on_end(finding(entry, false), cause);
  entry.second.open.reset();
}

void Loads::apply_rules() {
  erase_if([&](Subjects::value_type& entry) {
    Source& source = entry.second;
    const bool is_ignored = (source.subject == Subject::kChannel || source.subject == Subject::kSlot ||
                             source.subject == Subject::kPattern) &&
                            servers_[source.server].rules->ignores(source.name);
    if (is_ignored || (source.open && source.open->episode.value < threshold_of(source))) end(entry, "rules");
    if (source.open) source.open->episode.threshold = threshold_of(source);
    return is_ignored;
  });
}

void Loads::forget_server(uint16_t server) {
  erase_if([&](Subjects::value_type& entry) {
    if (entry.second.server == server) end(entry, "cooled");
    return entry.second.server == server;
  });
}

Finding Loads::finding(const Subjects::value_type& entry, bool is_live) const {
  const auto& [id, source] = entry;
  const OpenFinding& open = *source.open;  // NOLINT(bugprone-unchecked-optional-access): it has a finding
  Finding made = servers_[source.server].finding(open.listed(is_live), source.subject, "", id);
  if (source.subject == Subject::kPattern) {
    made.pattern = source.name;
    made.miss_share = open.part;
  } else if (source.subject == Subject::kScript) {
    made.script = source.name;
    made.keys = source.keys;
  } else {
    made.name = source.name;
    made.fan_out = open.part;
  }
  made.error = source.error;
  made.history = open.history;
  Attribution whole = open.attribution;
  whole.add(source.this_second);
  whole.describe(made);
  if (source.reason == Reason::kConnections) made.commands.clear();
  // Its subscribers' bytes are in each message's.
  if (source.subject != Subject::kChannel) made.bytes_per_access = 0;
  if (is_live && source.seen_at - open.over_until < kSecond) {
    Attribution current = source.recent;
    current.add(source.this_second);
    made.current_clients = current.clients(made.info().measure);
  }
  return made;
}

size_t Loads::list(std::vector<Finding>& findings) const {
  using Item = std::pair<const Episode*, const Subjects::value_type*>;
  std::vector<Ranked<Item>> all;
  for (const auto& entry : subjects_) {
    if (entry.second.open) all.push_back({{&entry.second.open->episode, &entry}, entry.second.server});
  }
  const size_t cut =
      keep_worst(all, [](const Item& a, const Item& b) { return rank_of(*a.first) > rank_of(*b.first); });
  for (const auto& [item, server, place] : all) findings.push_back(finding(*item.second, log_.is_live()));
  return cut;
}

}  // namespace keyheat
