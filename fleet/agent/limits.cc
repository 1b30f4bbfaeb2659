// Escaping keeps prefixes, so the script can match escaped names.
#include "fleet/agent/limits.h"

#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "core/failure.h"
#include "core/key_name.h"
#include "fleet/store/protocol.h"

namespace keyheat {
namespace {

StoreJson limit(double count, Nanos window, Nanos hold) {
  return {
      {"count", std::min(count, 1e300)}, {"window", window / kMillisecond}, {"hold", hold / kMillisecond}};
}

class Matches {
 public:
  // Of two that are equal, the first counts.
  void add(const KeyMatch& match, StoreJson result) {
    const std::string text = escape(match.exact ? match.whole : match.text);
    (match.exact ? keys_ : prefixes_).emplace(text, std::move(result));
    if (!match.exact) lengths_.insert(text.size());
  }
  StoreJson json() const { return {{"keys", keys_}, {"prefixes", prefixes_}, {"lengths", lengths_}}; }

 private:
  StoreJson keys_ = StoreJson::object();
  StoreJson prefixes_ = StoreJson::object();
  std::set<size_t, std::greater<>> lengths_;
};

}  // namespace

std::string limits_json(const RuleSet& rules) {
  if (const size_t entries = rules.rules.size() + rules.ignore.size(); entries > kMaxFleetRules) {
    throw Failure("a fleet takes at most {} entries of `rules` and `ignore`, not {}; use prefixes",
                  kMaxFleetRules, entries);
  }
  const Thresholds& limits = rules.thresholds;
  StoreJson json = StoreJson::object();
  const Load rates = hot_rates(limits);
  for (const MeasureInfo& measure : kMeasures) {
    if (std::isfinite(rates[measure]))
      json[std::string(measure.name)] = limit(rates[measure], kSecond, limits.hold);
  }
  Matches own;
  for (const Rule& rule : rules.rules) {
    StoreJson named = limit(rule.count, rule.window, rule.hold.value_or(limits.hold));
    named["name"] = rule.name;
    own.add(rule.match, std::move(named));
  }
  Matches ignored;
  for (const KeyMatch& match : rules.ignore) ignored.add(match, true);
  if (!rules.rules.empty()) json["rules"] = own.json();
  if (!rules.ignore.empty()) json["ignore"] = ignored.json();
  return json.dump();
}

}  // namespace keyheat
