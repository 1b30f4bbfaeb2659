// Reads the rules file.
#include "detect/rules.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include <cmath>
#include <limits>

#include "core/key_name.h"
#include "core/quantity.h"
#include "detect/yaml_field.h"

namespace keyheat {
namespace {

constexpr size_t kMaxAdviceBytes = 1000;

using Parse = std::optional<double> (*)(std::string_view);

double threshold(const YamlField& field, Parse parse, std::string_view example) {
  const std::string text = field.text();
  if (text == "off") return std::numeric_limits<double>::infinity();
  const std::optional<double> value = parse(text);
  if (!value) field.fail(fmt::format("cannot be \"{}\"; write it like {}", escape(text), example));
  if (*value <= 0) field.fail("must be above 0; write `off` to turn it off");
  return *value;
}

double count(const YamlField& field) { return threshold(field, parse_count, "3000"); }
double bytes(const YamlField& field, bool is_rate) {
  const auto parse_rate = [](std::string_view text) {
    return parse_size(text.substr(0, text.size() - (text.ends_with("/s") ? 2 : 0)));
  };
  return is_rate ? threshold(field, parse_rate, "10MB") : threshold(field, parse_size, "10KB or 1MiB");
}

double fraction(const YamlField& field) {
  const double value = threshold(field, parse_fraction, "0.3 or 30%");
  if (value > 1 && field.text() != "off") field.fail("is a fraction; write it like 0.3 or 30%");
  return value;
}

Nanos duration(const YamlField& field, Nanos least) {
  const std::optional<double> seconds = parse_seconds(field.text());
  if (!seconds)
    field.fail(
        fmt::format("cannot be \"{}\"; write it with a unit, like 500ms, 2s or 5m", escape(field.text())));
  if (*seconds < to_seconds(least) || *seconds > to_seconds(Rules::kMaxDuration)) {
    field.fail(fmt::format("must be from {}ms to 1h", least / kMillisecond));
  }
  return std::llround(*seconds * 1000) * kMillisecond;
}

KeyMatch key_match(const YamlField& entry) {
  const std::optional<YamlField> key = entry.find("key");
  const std::optional<YamlField> prefix = entry.find("prefix");
  if (key.has_value() == prefix.has_value()) entry.fail("needs either `key` or `prefix`");
  if (key) return {stored_name(unescape(key->text())), true, unescape(key->text())};
  const std::string text = unescape(prefix->text());
  if (text.size() > kWholeNameBytes) prefix->fail(fmt::format("is longer than {} bytes", kWholeNameBytes));
  if (prefix->text().ends_with('*'))
    prefix->fail("is no glob; leave the `*` out, or write \\x2a for a name that has one");
  return {text, false};
}

Rule read_rule(const YamlField& entry) {
  entry.expect_fields({"name", "key", "prefix", "count", "window", "hold", "advice"});
  Rule rule{.match = key_match(entry),
            .count = count(entry.need("count")),
            .window = duration(entry.need("window"), kTick)};
  // An unnamed rule cannot go by its key, which may be masked.
  const std::optional<YamlField> name = entry.find("name");
  rule.name = name ? escape(name->text()) : fmt::format("line {}", entry.line());
  if (const auto hold = entry.find("hold")) rule.hold = duration(*hold, 0);
  if (const auto advice = entry.find("advice")) {
    // A YAML block has line breaks, and ends in one.
    const std::string text = advice->text();
    rule.advice =
        escape(absl::StrJoin(absl::StrSplit(text, absl::ByAnyChar(" \t\r\n"), absl::SkipEmpty()), " "));
    if (rule.advice.size() > kMaxAdviceBytes)
      advice->fail(fmt::format("is longer than {} bytes", kMaxAdviceBytes));
  }
  return rule;
}

void read_thresholds(const YamlField& from, Thresholds& thresholds) {
  for (const Kind kind : kKinds) {
    const std::optional<YamlField> section = from.find(std::string(kind_name(kind)));
    if (!section) continue;
    std::vector<std::string_view> settings;
    for (const ReasonInfo& reason : kReasons) {
      if (reason.kind() == kind && reason.threshold != nullptr) settings.push_back(reason.setting);
      if (reason.kind() == kind && reason.id == Reason::kShare) settings.emplace_back("share_min_qps");
    }
    section->expect_fields(settings);
    for (const ReasonInfo& reason : kReasons) {
      const std::optional<YamlField> field = section->find(std::string(reason.setting));
      if (!field || reason.kind() != kind) continue;
      double& value = thresholds.*reason.threshold;
      if (reason.unit == Unit::kCount) value = count(*field);
      if (reason.unit == Unit::kBytes) value = bytes(*field, kind == Kind::kHot);
      if (reason.unit == Unit::kFraction) value = fraction(*field);
      if (reason.unit == Unit::kSeconds) value = threshold(*field, parse_seconds, "50ms");
    }
    if (const auto field = section->find("share_min_qps"))
      thresholds.share_min_qps = field->text() == "0" ? 1 : count(*field);
  }
  if (const auto hold = from.find("hold")) thresholds.hold = duration(*hold, 0);
}

// What the sets of one file share.
struct Reading {
  std::string_view source;
  const NamePolicy& secret;
  size_t entries = 0;
  std::vector<Diagnostic> warnings;

  // A real name can look like a masked one, so this is no error.
  void warn(const YamlField& entry, std::string_view why, const char* fix) {
    if (warnings.size() < 5)
      warnings.push_back(
          {fmt::format("{}, line {}: this reads as a masked name, {}", source, entry.line(), why), fix});
  }
};

// A set's own lists come ahead of those that it inherits.
std::shared_ptr<const RuleSet> read_set(const YamlField& from, const RuleSet& base, Reading& reading) {
  size_t& entries = reading.entries;
  auto set = std::make_shared<RuleSet>(RuleSet{base.thresholds});
  read_thresholds(from, set->thresholds);
  absl::flat_hash_map<std::pair<std::string, bool>, int> lines;
  for (const YamlField& entry : from.list("rules")) {
    const Rule& rule = set->rules.emplace_back(read_rule(entry));
    const auto [earlier, is_new] = lines.try_emplace({rule.match.text, rule.match.exact}, entry.line());
    if (looks_masked(rule.match.text))
      reading.warn(entry, "and a rule matches only real ones", "`keyheat unmask` gives the real name");
    if (!is_new)
      entry.fail(fmt::format("matches the same keys as the one on line {}; keep one", earlier->second));
  }
  for (const YamlField& entry : from.list("ignore")) {
    entry.expect_fields({"key", "prefix"});
    const KeyMatch& match = set->ignore.emplace_back(key_match(entry));
    if (!looks_masked(match.exact ? match.whole : match.text)) continue;
    if (reading.secret.has_secret()) {
      set->masked_ignores.push_back({escape(match.exact ? match.whole : match.text), match.exact});
    } else {
      reading.warn(entry, "which matches nothing without its secret", "give the agent's --key-secret-file");
    }
  }
  for (const YamlField& entry : from.list("patterns")) set->patterns.push_back(unescape(entry.text()));
  set->rules.insert(set->rules.end(), base.rules.begin(), base.rules.end());
  set->ignore.insert(set->ignore.end(), base.ignore.begin(), base.ignore.end());
  set->masked_ignores.insert(set->masked_ignores.end(), base.masked_ignores.begin(),
                             base.masked_ignores.end());
  set->secret = reading.secret;
  set->patterns.insert(set->patterns.end(), base.patterns.begin(), base.patterns.end());
  entries += 1 + set->rules.size() + set->ignore.size() + set->patterns.size();
  if (entries > Rules::kMaxEntries) {
    from.fail(fmt::format("takes the file past {} entries, counting those that each server inherits",
                          Rules::kMaxEntries));
  }

  std::vector<KeyMatch> matches;
  for (const Rule& rule : set->rules) matches.push_back(rule.match);
  set->rule_matcher = KeyMatcher(matches);
  set->ignore_matcher = KeyMatcher(set->ignore);
  return set;
}

}  // namespace

bool RuleSet::ignores_as_masked(std::string_view name) const {
  return std::ranges::any_of(masked_ignores, [&](const KeyMatch& match) {
    if (!name.starts_with(plain_start(match.text))) return false;
    return match.exact ? secret.is_shown_as(name, match.text)
                       : secret.in_mode(KeyNames::kMasked).show(name).starts_with(match.text);
  });
}

std::shared_ptr<const RuleSet> Rules::for_server(std::string_view label, const Pod& pod) const {
  const auto found = std::ranges::find_if(
      servers, [&](const ForServers& entry) { return entry.selector.selects(label, pod); });
  return found == servers.end() ? base : found->set;
}

Rules parse_rules(const std::string& yaml, std::string_view source, const NamePolicy& secret) {
  const YamlField root = YamlField::parse(yaml, source);
  root.expect_fields({"hot", "slow", "storm", "big", "hold", "rules", "ignore", "patterns", "servers"});
  Reading reading{source, secret};
  Rules rules{.base = read_set(root, {}, reading)};
  for (const YamlField& entry : root.list("servers")) {
    entry.expect_fields({"match", "hot", "slow", "storm", "big", "hold", "rules", "ignore", "patterns"});
    Selector selector(entry.need("match").text());
    if (selector.empty()) entry.fail("has an empty `match`; write it like \"*:6379\"");
    rules.servers.push_back({std::move(selector), read_set(entry, *rules.base, reading)});
  }
  rules.warnings = std::move(reading.warnings);
  return rules;
}

}  // namespace keyheat
