// The thresholds are those that the agent applies to traffic. Only a key's memory is news to them.
#include "scan/big_keys.h"

#include "detect/known_size.h"
#include "scan/keyspace.h"
#include "scan/measure.h"

namespace keyheat {
namespace {

// A stream's pending entries, or a table that never shrank, can outweigh the elements many times.
bool is_mostly_overhead(const ScannedKey& key, const Thresholds& thresholds) {
  constexpr uint64_t kMaxBytesPerElement = 128;  // What a server adds to each.
  const uint64_t memory = key.memory.value_or(0);
  const bool is_string = key.size.type == KeyType::kString;
  return key.size.exact_bytes && !key.memory_is_estimate &&
         static_cast<double>(key.size.bytes) <=
             (is_string ? thresholds.string_bytes : thresholds.total_bytes) &&
         static_cast<double>(memory) > thresholds.total_bytes &&
         memory > 3 * (key.size.bytes + kMaxBytesPerElement * key.size.elements);
}

// All that a finding's advice can draw on is set here.
Finding finding_for(const ScannedKey& key, const RuleSet& rules, Episode episode) {
  using Expiry = SizeObservation::Expiry;
  episode.first_seen = episode.last_seen = key.seen_at;
  const uint64_t id = hash_bytes(key.name, hash_bytes(key.server) + static_cast<uint64_t>(key.database));
  Finding finding{episode, Subject::kKey, key.server, {}, key.name, id};
  finding.size = key.size;
  finding.module_type = key.size.type == KeyType::kUnknown ? key.type : "";
  finding.database = static_cast<Database>(key.database);
  if (key.ttl_ms != ScannedKey::kUnknownTtl)
    finding.expiry = key.ttl_ms == ScannedKey::kNoTtl ? Expiry::kNone : Expiry::kSet;
  if (key.has_consumer_groups) finding.usage.role = KeyRole::kQueue;
  if (const Rule* rule = rules.rule_for(key.name)) finding.own_advice = rule->advice;
  return finding;
}

}  // namespace

void BigKeyList::add(const ScannedKey& key, const RuleSet& rules) {
  if (rules.ignores(key.name)) return;
  std::vector<Finding> findings;
  const KnownSize known(key.size);
  for (const ReasonInfo& reason : kBigReasons) {
    if (known.excess(reason, rules.thresholds) <= 1) continue;
    const bool is_from_memory = reason.unit == Unit::kBytes && has_only_memory(key.type);
    findings.push_back(finding_for(key, rules,
                                   {.reason = reason.id,
                                    .estimated = is_from_memory && key.memory_is_estimate,
                                    .lower_bound = !known.is_exact(reason),
                                    .value = known.value(reason),
                                    .threshold = rules.thresholds.*reason.threshold}));
  }
  const bool is_overhead = is_mostly_overhead(key, rules.thresholds);
  if (is_overhead) {
    findings.push_back(finding_for(key, rules,
                                   {.reason = Reason::kTotalBytes,
                                    .value = static_cast<double>(key.memory.value_or(0)),
                                    .threshold = rules.thresholds.total_bytes}));
    findings.back().is_mostly_overhead = true;
  }
  if (findings.empty()) return;
  std::ranges::sort(findings, is_worse);
  keys_.push_back({key, std::move(findings), is_overhead});
  if (keys_.size() > 2 * Finding::kMaxOfAKind) keep_largest();
}

// SCAN may give a key twice.
void BigKeyList::keep_largest() {
  std::ranges::sort(keys_, is_larger, &BigKey::key);
  absl::flat_hash_set<uint64_t, Prehashed> seen;
  size_t findings = 0;
  std::vector<BigKey> kept;
  for (BigKey& big : keys_) {
    if (!seen.insert(big.findings.front().id).second) continue;
    findings += big.findings.size();
    if (findings <= Finding::kMaxOfAKind) {
      kept.push_back(std::move(big));
    } else {
      omitted_findings_ += big.findings.size();
    }
  }
  keys_ = std::move(kept);
}

void BigKeyList::end_server(const std::string& server, const PatternLearner& learner) {
  keep_largest();
  for (BigKey& big : keys_) {
    if (big.key.server != server) continue;
    for (Finding& finding : big.findings) finding.pattern = learner.pattern_of(finding.name);
  }
}

}  // namespace keyheat
