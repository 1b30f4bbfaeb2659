// What makes a key hot or big, a command slow, and a client a storm.
#pragma once

#include <memory>

#include "core/failure.h"
#include "core/name_policy.h"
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
  std::string advice;  // In place of keyheat's own, for its keys.
};

// All that applies to one server.
struct RuleSet {
  const Rule* rule_for(std::string_view name) const {
    const std::optional<size_t> index = rule_matcher.find(name);
    return index ? &rules[*index] : nullptr;
  }
  bool ignores(std::string_view name) const {
    return ignore_matcher.find(name).has_value() || (!masked_ignores.empty() && ignores_as_masked(name));
  }
  bool ignores_as_masked(std::string_view name) const;

  Thresholds thresholds;
  std::vector<Rule> rules;
  std::vector<KeyMatch> ignore;
  std::vector<std::string> patterns;
  KeyMatcher rule_matcher;
  KeyMatcher ignore_matcher;
  std::vector<KeyMatch> masked_ignores;  // Those that read as masked names, as they were written.
  NamePolicy secret;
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
  std::vector<Diagnostic> warnings;  // Of entries that are likely to do nothing.
};

// Throws a Failure that names `source`, the line and the cause. `ignore` can have masked names only if
// `secret` has the secret that they were made with.
Rules parse_rules(const std::string& yaml, std::string_view source, const NamePolicy& secret = {});

}  // namespace keyheat
