// The store knows counts only, so these findings have no clients or commands.
#include "fleet/agent/fleet_findings.h"

namespace keyheat {

Finding FleetFindings::finding_of(const std::string& key, const Verdict& verdict) const {
  const std::string name = stored_name(key);
  Finding made{verdict.episode,
               Subject::kKey,
               label_,
               {},
               name,
               hash_bytes(name, hash_bytes(label_)),
               patterns_.pattern_of(name),
               verdict.rule};
  made.history = {{made.last_seen, made.value}};
  return made;
}

void FleetFindings::on_hot(const HotKey& key, Nanos clock_offset) {
  const auto reason = std::ranges::find(kHotReasons, key.reason, &ReasonInfo::name);
  if (!key.is_counted() || reason == kHotReasons.end()) return on_cold(key.key);
  const Nanos last_seen = key.last * kMillisecond + clock_offset;
  const auto known = verdicts_.find(key.key);
  if (known != verdicts_.end() && known->second.episode.reason == reason->id) {
    known->second.episode.extend(key.value, last_seen);
    known->second.episode.threshold = key.threshold;
    known->second.rule = escape(unescape(key.rule));
    return;
  }
  on_cold(key.key);
  const Episode episode{.reason = reason->id,
                        .severity = reason->id == Reason::kRule ? Severity::kWarning : Severity::kInfo,
                        .value = key.value,
                        .threshold = key.threshold,
                        .first_seen = key.since * kMillisecond + clock_offset,
                        .last_seen = last_seen};
  log_.on_start(finding_of(key.key, verdicts_[key.key] = {episode, escape(unescape(key.rule))}));
}

void FleetFindings::on_cold(const std::string& key) {
  if (const auto known = verdicts_.extract(key)) log_.on_end(finding_of(key, known.mapped()), "cooled");
}

Findings FleetFindings::current() const {
  std::vector<const decltype(verdicts_)::value_type*> all;
  for (const auto& entry : verdicts_) all.push_back(&entry);
  const size_t shown = std::min(all.size(), Finding::kMaxOfAKind);
  std::ranges::nth_element(all, all.begin() + static_cast<ptrdiff_t>(shown), std::greater(),
                           [](const auto* entry) { return rank_of(entry->second.episode); });
  Findings findings{.omitted = all.size() - shown};
  for (const auto* entry : std::span(all).first(shown))
    findings.current.push_back(finding_of(entry->first, entry->second));
  std::ranges::sort(findings.current, is_worse);
  return findings;
}

}  // namespace keyheat
