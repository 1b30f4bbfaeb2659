// The store knows counts only, so these findings have no clients or commands.
#include "fleet/agent/fleet_findings.h"

#include "core/key_name.h"
#include "detect/analysis.h"

namespace keyheat {
namespace {

Reason reason_of(std::string_view name) {
  for (const Reason reason : {Reason::kBandwidth, Reason::kMisses, Reason::kRule}) {
    if (reason_name(reason) == name) return reason;
  }
  return Reason::kQps;
}

}  // namespace

Finding FleetFindings::finding_of(const std::string& key, const Verdict& verdict) const {
  const std::string name = stored_name(key);
  return {.reason = verdict.reason,
          .severity = verdict.reason == Reason::kRule ? Severity::kWarning : Severity::kInfo,
          .server = label_,
          .key = name,
          .key_hash = hash_bytes(name, hash_bytes(label_)),
          .pattern = patterns_.pattern_of(name),
          .rule = verdict.rule,
          .value = verdict.value,
          .threshold = verdict.threshold,
          .first_seen = verdict.first_seen,
          .last_seen = verdict.last_seen,
          .history = {{verdict.last_seen, verdict.value}}};
}

void FleetFindings::tell(Finding finding) {
  if (news_.size() < kMaxNews) news_.push_back(std::move(finding));
}

void FleetFindings::on_hot(const HotKey& key, Nanos clock_offset) {
  if (!key.is_counted()) return on_cold(key.key);
  Verdict verdict{reason_of(key.reason),
                  escape(unescape(key.rule)),
                  key.value,
                  key.threshold,
                  key.since * kMillisecond + clock_offset,
                  key.last * kMillisecond + clock_offset};
  auto known = verdicts_.find(key.key);
  if (known != verdicts_.end() && known->second.reason == verdict.reason) {
    verdict.first_seen = known->second.first_seen;
    known->second = std::move(verdict);
    return;
  }
  on_cold(key.key);
  tell(finding_of(key.key, verdicts_[key.key] = std::move(verdict)));
}

void FleetFindings::on_cold(const std::string& key) {
  const auto known = verdicts_.extract(key);
  if (!known) return;
  ended_.push_front(finding_of(key, known.mapped()));
  ended_.front().ended_by = "cooled";
  tell(ended_.front());
  if (ended_.size() > Analysis::kMaxEnded) ended_.pop_back();
}

Findings FleetFindings::current() const {
  std::vector<const decltype(verdicts_)::value_type*> all;
  for (const auto& entry : verdicts_) all.push_back(&entry);
  const size_t shown = std::min(all.size(), Finding::kMaxOfAKind);
  std::ranges::nth_element(all, all.begin() + static_cast<ptrdiff_t>(shown), std::greater(),
                           [](const auto* entry) {
                             return std::pair(entry->second.reason == Reason::kRule,
                                              entry->second.value / entry->second.threshold);
                           });
  Findings findings{.omitted = all.size() - shown};
  for (const auto* entry : std::span(all).first(shown))
    findings.current.push_back(finding_of(entry->first, entry->second));
  std::ranges::sort(findings.current, is_worse);
  return findings;
}

}  // namespace keyheat
