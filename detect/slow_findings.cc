// When a slow finding starts, how severe it is, and when it ends.
#include "detect/slow_calls.h"
#include "parser/commands.h"

namespace keyheat {
namespace {

constexpr Nanos kStallPeriod = 60 * kSecond;
constexpr size_t kStallsToWarn = 3;

}  // namespace

void SlowCalls::on_stall(Culprit& culprit, const CallNames* call, const Sums& sums, Nanos end) {
  if (!culprit.stall) culprit.stall = {{{.reason = Reason::kStall, .first_seen = end - sums.time}}};
  OpenFinding& open = *culprit.stall;
  open.episode.threshold = servers_[culprit.server].thresholds().stall_seconds;
  open.episode.extend(to_seconds(sums.time), end);
  open.is_extended = true;
  open.evidence.add(call, sums, end);
  add_point(open.history, {end, to_seconds(sums.time)}, 0);
  culprit.stalls.push_back(end);
  if (culprit.stalls.size() > kStallsToWarn) culprit.stalls.pop_front();
}

void SlowCalls::check_share(Culprit& culprit, Nanos end) {
  // Only the part of the oldest step that lies in the window counts.
  const Step& oldest = culprit.steps.front();
  const Nanos outside = std::clamp<Nanos>(end - kSlowWindow - oldest.begin, 0, oldest.sums.time);
  const double share =
      std::min(to_seconds(culprit.in_window().time - outside) / to_seconds(kSlowWindow), 1.0);
  const double threshold = servers_[culprit.server].thresholds().slow_share;
  if (share < threshold) return;
  if (!culprit.share)
    culprit.share = {{{.reason = Reason::kServerTime, .first_seen = oldest.begin}},
                     recent(culprit, SIZE_MAX)};
  OpenFinding& open = *culprit.share;
  if (open.mark_over(end, end, kSlowWindow)) open.over_since = oldest.begin;
  open.episode.threshold = threshold;
  open.episode.extend(share, end);
  open.is_extended = true;
  add_point(open.history, {end, share}, kSecond);
}

void SlowCalls::review(Culprits::value_type& entry, std::optional<OpenFinding>& open, Nanos now) {
  if (!open) return;
  const Nanos hold = servers_[entry.second.server].thresholds().hold;
  if (std::exchange(open->is_extended, false)) open->grade(severity(entry.second, *open), now, hold, log_);
  if (!std::exchange(open->is_announced, true)) log_.on_start(finding(entry, *open, log_.is_live()));
  // Calls are measured some tenths of a second after they end.
  if (now - open->episode.last_seen > hold + kSecond) end(entry, open, "cooled");
}

Severity SlowCalls::severity(const Culprit& culprit, const OpenFinding& open) const {
  const Sums sums = culprit.in_window();
  if (open.episode.reason == Reason::kStall) {
    const bool repeats = culprit.stalls.size() == kStallsToWarn &&
                         culprit.stalls.back() - culprit.stalls.front() <= kStallPeriod;
    if (!repeats && open.history.back().value < 1) return Severity::kInfo;
  } else {
    const bool is_unusual = culprit.usual_share.is_burst(to_seconds(sums.time) / to_seconds(kSlowWindow));
    const bool makes_others_wait = sums.waiting.sum >= sums.time / 10;
    if (!open.is_sustained() || !(is_unusual || makes_others_wait)) return Severity::kInfo;
  }
  // Critical is what doubles the latency that the other calls would have with no slow call at all.
  const ServerState& server = servers_[culprit.server];
  const Latency others = server.others_latency();
  const bool doubles = sums.waiting.sum >= std::max(others.sum - server.waits.waiting,
                                                    static_cast<Nanos>(others.count) * kMillisecond);
  return sums.waiting.count > 0 && doubles ? Severity::kCritical : Severity::kWarning;
}

void SlowCalls::end(Culprits::value_type& entry, std::optional<OpenFinding>& open, std::string_view cause) {
  if (open && open->is_announced) log_.on_end(finding(entry, *open, false), cause);
  open.reset();
}

void SlowCalls::apply_rules() {
  for (auto& entry : culprits_) {
    const RuleSet& rules = *servers_[entry.second.server].rules;
    for (std::optional<OpenFinding>* open : {&entry.second.share, &entry.second.stall}) {
      if (!open->has_value()) continue;
      Episode& episode = (*open)->episode;
      const double threshold = rules.thresholds.*episode.info().threshold;
      const std::string* key = (*open)->evidence.leading_key();
      const bool is_ruled_out = episode.value < threshold || (key != nullptr && rules.ignores(*key));
      is_ruled_out ? end(entry, *open, "rules") : void(episode.threshold = threshold);
    }
  }
}

// Of its latest few seconds with any call.
SlowCalls::Evidence SlowCalls::recent(const Culprit& culprit, size_t seconds) {
  Evidence evidence;
  for (size_t index = culprit.seconds.size() - std::min(seconds, culprit.seconds.size());
       index < culprit.seconds.size(); ++index)
    evidence.add(culprit.seconds[index].second);
  return evidence;
}

Cause SlowCalls::cause_of(const Culprit& culprit, const Evidence& evidence) const {
  Cause cause{.script = culprit.script};
  if (culprit.subject != Subject::kServer) cause.command = all_commands()[culprit.command].name;
  if (const std::string* key = evidence.leading_key()) cause.key = *key;
  return cause;
}

Finding SlowCalls::finding(const Culprits::value_type& entry, const OpenFinding& open, bool is_live) const {
  const auto& [id, culprit] = entry;
  const ServerState& server = servers_[culprit.server];
  const Evidence& evidence = open.evidence;
  const Cause cause = cause_of(culprit, evidence);
  Finding made = server.finding(open.listed(is_live), culprit.subject, cause.key.value_or(""), id);
  if (cause.key) made.pattern = server.server->patterns().pattern_of(*cause.key);
  made.slow = {cause, evidence.sums.calls, to_seconds(evidence.sums.time), evidence.sums.waiting.count,
               to_seconds(evidence.sums.waiting.sum)};
  made.history = open.history;
  evidence.attribution.describe(made);
  made.bytes_per_access = 0;
  if (is_live && open.episode.reason == Reason::kServerTime && !culprit.steps.empty())
    made.current_clients = recent(culprit, 3).attribution.clients(made.info().measure);
  return made;
}

void SlowCalls::list(std::vector<Finding>& findings) const {
  for (const auto& entry : culprits_) {
    for (const std::optional<OpenFinding>* open : {&entry.second.share, &entry.second.stall}) {
      if (open->has_value()) findings.push_back(finding(entry, **open, log_.is_live()));
    }
  }
}

}  // namespace keyheat
