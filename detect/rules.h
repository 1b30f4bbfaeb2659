// What makes a key hot or big, and a command slow.
#pragma once

#include <memory>

#include "core/selector.h"
#include "detect/key_matcher.h"
#include "detect/reason.h"

namespace keyheat {

// `count` accesses within `window`.
struct Rule {
  std::string name;
  KeyMatch match;
  double count = 0;
  Nanos window = 0;
  std::optional<Nanos> hold;
};

// All that applies to one server.
struct RuleSet {
  const Rule* rule_for(std::string_view name) const {
    const std::optional<size_t> index = rule_matcher.find(name);
    return index ? &rules[*index] : nullptr;
  }
  bool ignores(std::string_view name) const { return ignore_matcher.find(name).has_value(); }

  Thresholds thresholds;
  std::vector<Rule> rules;
  std::vector<KeyMatch> ignore;
  std::vector<std::string> patterns;
  KeyMatcher rule_matcher;
  KeyMatcher ignore_matcher;
};

struct Rules {
  static constexpr size_t kMaxFileBytes = 1 << 20;
  static constexpr size_t kMaxEntries = 100'000;
  static constexpr Nanos kMaxDuration = 3600 * kSecond;

  struct ForServers {
    Selector selector;
    std::shared_ptr<const RuleSet> set;
  };

  // The first entry of `servers` that matches, or else the base.
  std::shared_ptr<const RuleSet> for_server(std::string_view label, const Pod& pod = {}) const;

  std::shared_ptr<const RuleSet> base = std::make_shared<RuleSet>();
  std::vector<ForServers> servers;
};

// Throws a Failure that names `source`, the line and the cause.
Rules parse_rules(const std::string& yaml, std::string_view source);

}  // namespace keyheat
