// When a hot finding starts, how severe it is, and when it ends.
#include "detect/tracker.h"

namespace keyheat {
namespace {

using Method = ReasonInfo::Method;

// Until then, the commands of some of a new server's connections may be held back.
constexpr Nanos kShareWarmUp = 300 * kMillisecond;
constexpr size_t kMaxScripts = 8;
constexpr double kRecentFade = 0.25;
constexpr size_t kHistorySeconds = 60;

}  // namespace

Tracker::Tracker(std::string_view name, uint64_t id, const ServerState& server, const RoleHints& hints,
                 Nanos now)
    : server_(server.server->index()),
      second_start_(now),
      name_(name),
      id_(id),
      baseline_(server.traffic_seconds),
      hints_(hints) {}

void Tracker::add_event(const Batch& batch, const Batch::KeyEvent& event, double weight) {
  const Nanos time = batch.time(event.time);
  if (event.outcome == Outcome::kRefused) [[unlikely]] {
    // The access was counted before its reply came.
    if (event.op == Op::kNone) sums_[Measure::kAccesses].add(step_of(time), -weight);
    return;
  }
  if (batch.clients[event.client].client.is_scan()) return;
  Load load;
  load.add(event.load(), weight);
  load[Measure::kBytes] /= event.seconds;  // A slow transfer counts at its average rate.
  add_load(time, load);
  if (event.script != 0 && event.op != Op::kNone) add_script(event.script, step_of(time), weight);
  if (!is_attributed_) return;
  this_second_.add(batch, event, weight);
  usage_.add(batch, event, weight);
}

void Tracker::add_script(uint32_t tag, SlidingSum::Step step, double accesses) {
  scripted_.add(step, accesses);
  auto* known = std::ranges::find(scripts_, tag, &Scripts::value_type::first);
  if (known == scripts_.end()) {
    known = scripts_.size() < kMaxScripts
                ? &scripts_.emplace_back()
                : std::ranges::min_element(scripts_, {}, &Scripts::value_type::second);
    *known = {tag, 0};
  }
  known->second += accesses;
}

bool Tracker::is_hot_only_by_script(Reason reason, const ServerState& server, Nanos now) const {
  if (reason != Reason::kQps && reason != Reason::kShare) return false;
  const double direct = rate(Measure::kAccesses, now) - scripted_rate(now);
  return direct < (reason == Reason::kQps ? server.thresholds().qps : server.share_rate());
}

bool Tracker::begin_batch(const Batch& batch, const Load& load, const ServerState& server,
                          bool is_near_rule) {
  if (batch.weight > 1) [[unlikely]] {
    weight_ = batch.weight;
    weighted_at_ = batch.base;
  }
  Load limits = hot_rates(server.thresholds());
  limits[Measure::kAccesses] = std::min(limits[Measure::kAccesses], server.share_rate());
  const auto is_near = [&](const MeasureInfo& measure) {
    return sums_[measure].total() + load[measure] >= limits[measure] / 2;
  };
  return is_attributed_ = is_near_rule || std::ranges::any_of(kMeasures, is_near);
}

bool Tracker::evaluate(const TickContext& context, const ServerState& server, RuleCounters& counters) {
  const Nanos now = context.tick.now;
  for (const ReasonInfo& reason : kHotReasons) {
    std::optional<Crossing> crossing;
    const Rule* rule = reason.method == Method::kRule ? server.rules->rule_for(name_) : nullptr;
    if (RuleCounters::Counter* counter = rule != nullptr ? counters.find(id_) : nullptr) {
      crossing = window_crossing(reason, counter->sum, counter->step_length, rule->count, now);
    } else if (reason.method == Method::kRate) {
      crossing = window_crossing(reason, sums_[reason.measure], kStepLength,
                                 server.thresholds().*reason.threshold, now);
    } else if (reason.method == Method::kShare) {
      crossing = share_crossing(context, server);
    }
    if (crossing && is_absorbed_ && is_hot_only_by_script(reason.id, server, now)) crossing.reset();

    std::unique_ptr<OpenFinding>& current = open(reason.id);
    if (!crossing) {
      if (current && now - current->over_until > current->hold) end(reason.id, "cooled", context.log, server);
      continue;
    }
    const bool starts = !current;
    if (starts) {
      current =
          std::make_unique<OpenFinding>(OpenFinding{{{.reason = reason.id, .first_seen = crossing->first}}});
      current->episode.lead_time =
          (sums_[reason.measure].age(step_of(crossing->first - 1)) + 1) * kStepLength;
      current->attribution = recent_;  // Part of the first window lies in the second before.
    }
    if (rule != nullptr) current->rule = rule->name;
    current->hold = rule != nullptr && rule->hold ? *rule->hold : server.thresholds().hold;
    extend(*current, *crossing, context, server);
    if (starts) context.log.on_start(finding(reason.id, server, context.log.is_live()));
  }
  is_absorbed_ = false;
  if (context.tick.crosses(kSecond)) on_second(now);
  return now < kept_until_ || has_findings();
}

std::optional<Tracker::Crossing> Tracker::window_crossing(const ReasonInfo& reason, SlidingSum& sum,
                                                          Nanos step_length, double threshold, Nanos now) {
  const SlidingSum::Step current = step_of(now - 1, step_length);
  double needed = threshold;
  if (is_sampled()) {
    const double mean_event = sums_[reason.measure].total() / (sums_[Measure::kAccesses].total() + 1);
    needed += sampling_error(threshold, info_of(reason.measure).counts_events ? 1 : mean_event);
  }
  const std::optional<SlidingSum::Peak> peak = sum.take_peak(needed);
  if (!peak) {
    // With no new events, it stays over for as long as the window does.
    if (open(reason.id) && sum.sum(current) >= needed) open(reason.id)->over_until = now;
    return std::nullopt;
  }
  const auto steps_per_tick = static_cast<uint32_t>(std::max<Nanos>(kTick / step_length, 1));
  const size_t ticks_needed = std::min<size_t>(kMinSampledTicks, SlidingSum::kWindow / steps_per_tick);
  if (is_sampled() && sum.nonempty_ticks(current, steps_per_tick) < ticks_needed) return std::nullopt;
  const auto end_of = [&](SlidingSum::Step step) {
    return std::min(((now - 1) / step_length + SlidingSum::distance(current, step) + 1) * step_length, now);
  };
  return Crossing{peak->sum, threshold, end_of(peak->first), end_of(peak->last)};
}

std::optional<Tracker::Crossing> Tracker::share_crossing(const TickContext& context,
                                                         const ServerState& server) const {
  const Nanos now = context.tick.now;
  const Thresholds& limits = server.thresholds();
  const SlidingSum& sum = sums_[Measure::kAccesses];
  if (!context.has_shares || sum.total() < limits.share_min_qps) return std::nullopt;
  if (now - server.found_at < kShareWarmUp && !context.is_last) return std::nullopt;
  const double accesses = rate(Measure::kAccesses, now);
  const double at_least = accesses - sampling_error(accesses, 1);
  const double commands = std::max(server.command_rate, accesses);
  if (at_least < limits.share_min_qps || at_least / commands < limits.share) return std::nullopt;
  if (is_sampled() && sum.nonempty_ticks(step_of(now - 1), kTick / kStepLength) < kMinSampledTicks)
    return std::nullopt;
  return Crossing{accesses / commands, limits.share, now, now};
}

void Tracker::extend(OpenFinding& open, const Crossing& crossing, const TickContext& context,
                     const ServerState& server) {
  const Nanos now = context.tick.now;
  Episode& episode = open.episode;
  if (open.mark_over(crossing.first, crossing.last)) open.latency_before = server.baseline_latency;
  // The peak of a noisy estimate would overstate it. So an estimate is smoothed once its window is full, and
  // its peak is taken only from two seconds on.
  const double smoothing = is_sampled() && now - open.over_since > kSecond ? 0.1 : 1;
  open.smoothed_value += (crossing.value - open.smoothed_value) * smoothing;
  if (is_sampled() && now - episode.first_seen <= 2 * kSecond) episode.value = 0;
  episode.extend(open.smoothed_value, crossing.last);
  episode.threshold = crossing.threshold;
  episode.estimated = episode.estimated || is_sampled();

  const std::optional<Wait>& wait = server.waits.worst;
  if (wait && wait->cause.key != name_) {
    open.waits_for = wait;
  } else if (context.log.is_live()) {
    open.waits_for.reset();
  }

  open.grade(severity(open, context, server), now, open.hold, context.log);
}

Severity Tracker::severity(const OpenFinding& open, const TickContext& context,
                           const ServerState& server) const {
  const Nanos now = context.tick.now;
  const ReasonInfo& reason = open.episode.info();
  if (reason.method == Method::kShare) return Severity::kInfo;
  if (reason.method == Method::kRate && !open.is_sustained()) return Severity::kInfo;
  // On a busy server, a key may run over the rate all day and be a small part of the load.
  const double accesses = rate(Measure::kAccesses, now);
  if (reason.id == Reason::kQps && accesses < server.command_rate / 10 && !baseline_.is_burst(accesses))
    return Severity::kInfo;
  const bool has_slowed = has_doubled(open.latency_before, server.latency);
  // Its load explains that only if it is most of the server's, and nothing else is known to keep the server
  // busy.
  const bool is_most_load =
      accesses >= server.command_rate / 2 || rate(Measure::kBytes, now) >= server.byte_rate / 2;
  const bool is_slow_itself =
      server.waits.worst && server.waits.worst->cause.key == name_ && server.waiting_share() >= 0.5;
  const bool is_cause =
      is_slow_itself || (context.has_shares && is_most_load && server.waiting_share() < 0.5);
  return has_slowed && is_cause ? Severity::kCritical : Severity::kWarning;
}

void Tracker::end(Reason reason, std::string_view cause, FindingLog& log, const ServerState& server) {
  log.on_end(finding(reason, server, false), cause);
  open(reason).reset();
}

void Tracker::end_all(std::string_view cause, FindingLog& log, const ServerState& server) {
  for (const auto& each : open_) {
    if (each) end(each->episode.reason, cause, log, server);
  }
}

bool Tracker::apply_rules(FindingLog& log, const ServerState& server) {
  const bool is_ignored = server.rules->ignores(name_);
  if (is_ignored) end_all("rules", log, server);
  const Rule* rule = server.rules->rule_for(name_);
  for (const auto& each : open_) {
    if (!each) continue;
    Episode& episode = each->episode;
    const double of_rule = rule != nullptr ? rule->count : INFINITY;
    const double threshold =
        episode.info().threshold != nullptr ? server.thresholds().*episode.info().threshold : of_rule;
    episode.value < threshold ? end(episode.reason, "rules", log, server)
                              : void(episode.threshold = threshold);
  }
  return !is_ignored;
}

void Tracker::on_second(Nanos now) {
  bool was_over = false;
  for (const auto& each : open_) {
    if (!each || each->over_until <= second_start_) continue;
    was_over = true;
    each->attribution.add(this_second_);
  }
  recent_.fade(std::pow(kRecentFade, to_seconds(now - std::exchange(second_start_, now))));
  recent_.add(this_second_);
  this_second_.fade(0);
  for (auto& [tag, accesses] : scripts_) accesses /= 2;
  scripted_.forget_old(step_of(now - 1));

  const double accesses = rate(Measure::kAccesses, now);
  baseline_.add(accesses, was_over);
  if (now - weighted_at_ > kSustained) weight_ = 1;

  // The silence of a long hold takes one point, or it would push the incident out of the history.
  const bool repeats_silence =
      accesses == 0 && !history_.empty() && history_.back().load[Measure::kAccesses] == 0;
  if ((is_attributed_ || has_findings()) && !repeats_silence) {
    if (history_.size() == kHistorySeconds) history_.erase(history_.begin());
    Second& second = history_.emplace_back(Second{now});
    for (const MeasureInfo& measure : kMeasures)
      second.load[measure] = static_cast<float>(rate(measure.id, now));
  }
  for (SlidingSum& sum : sums_) sum.forget_old(step_of(now - 1));
}

Attribution Tracker::current_attribution() const {
  Attribution current = recent_;
  current.add(this_second_);
  return current;
}

Finding Tracker::finding(Reason reason, const ServerState& server, bool is_live) const {
  const OpenFinding& open = *open_[static_cast<size_t>(reason)];
  const Measure measure = open.episode.info().measure;
  Finding made = server.finding(open.listed(is_live), Subject::kKey, name_, id_);
  made.rule = open.rule;
  made.waits_for = open.waits_for;
  made.usage = usage_.describe(hints_, id_);
  Attribution whole = open.attribution;
  if (open.over_until > second_start_) whole.add(this_second_);
  whole.describe(made);
  if (is_live && open.over_until >= second_start_)
    made.current_clients = current_attribution().clients(measure);
  for (const Second& second : history_) made.history.push_back({second.end, second.load[measure]});
  if (made.history.empty() && reason != Reason::kShare) made.history.push_back({made.last_seen, made.value});
  return made;
}

}  // namespace keyheat
