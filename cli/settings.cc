// Shared flags.
#include "cli/settings.h"

#include <absl/strings/str_split.h>
#include <gflags/gflags.h>

#include "agent/rules_watcher.h"
#include "cli/secret.h"
#include "core/ascii.h"
#include "core/crypto.h"
#include "core/failure.h"
#include "core/key_name.h"
#include "core/log.h"

DEFINE_string(
    ports, "",
    "Watch only these server ports, such as 6379,7000-7005. By default they are found from traffic.");
DEFINE_string(exclude_ports, "15001,15006,4140,4143",
              "Never watch these ports. Mesh sidecars would repeat each command.");
DEFINE_string(rules, "", "A YAML file of thresholds and rules, in place of the built-in ones.");
DEFINE_string(
    key_names, "",
    "masked, full or hashed. The default is masked for `run`, HTML and metrics, and full otherwise.");
DEFINE_string(key_secret_file, "",
              "The file that keys the hash in masked names. By default one is made at first use.");
DEFINE_string(format, "table",
              "table or json; also html for `analyze` and `scan`, and prometheus for `scan`.");
DEFINE_uint32(top, 20, "How many rows to show in each list of keys, patterns or findings.");

namespace keyheat {
namespace {

std::bitset<65536> port_set(std::string_view flag, const std::string& list, bool takes_ranges = true) {
  std::bitset<65536> ports;
  for (const std::string& range :
       std::vector<std::string>(absl::StrSplit(list, absl::ByAnyChar(", "), absl::SkipEmpty()))) {
    const size_t dash = range.find('-');
    const std::optional<uint16_t> first = parse_number<uint16_t>(range.substr(0, dash));
    const std::optional<uint16_t> last =
        dash == std::string::npos ? first : parse_number<uint16_t>(range.substr(dash + 1));
    if (!first || !last || *first == 0 || *first > *last) {
      throw UsageError("--{} has \"{}\", which is no port or range; write it like 6379,7000-7005", flag,
                       escape(range));
    }
    if (*first < *last && !takes_ranges) continue;
    for (size_t port = *first; port <= *last; ++port) ports.set(port);
  }
  return ports;
}

}  // namespace

size_t choice(std::string_view flag, std::string_view value,
              std::initializer_list<std::string_view> choices) {
  const auto* found = std::ranges::find(choices, value);
  if (found == choices.end())
    throw UsageError("--{} cannot be \"{}\"; use one of: {}", flag, escape(value), fmt::join(choices, ", "));
  return static_cast<size_t>(found - choices.begin());
}

PortFilter port_filter() {
  PortFilter ports{port_set("ports", FLAGS_ports), port_set("exclude-ports", FLAGS_exclude_ports)};
  ports.restricted = ports.only.any();
  // Naming a port outranks the default exclusions.
  if (!is_given("exclude_ports") && ports.restricted) {
    if ((ports.only & ~ports.excluded).none()) ports.excluded.reset();
    ports.excluded &= ~port_set("ports", FLAGS_ports, false);
  }
  if (ports.restricted && (ports.only & ~ports.excluded).none())
    throw UsageError("--exclude-ports rules out all of --ports; change one of them");
  return ports;
}

KeyNames key_names(KeyNames by_default) {
  return FLAGS_key_names.empty()
             ? by_default
             : static_cast<KeyNames>(choice("key-names", FLAGS_key_names, {"masked", "full", "hashed"}));
}

NamePolicy name_policy(KeyNames by_default) {
  return key_names(by_default) == KeyNames::kFull ? NamePolicy() : name_policy_with_secret(by_default);
}

NamePolicy name_policy_with_secret(KeyNames by_default) {
  const KeyNames mode = key_names(by_default);
  try {
    return {mode, key_secret(FLAGS_key_secret_file)};
  } catch (const Failure& failure) {
    if (mode != KeyNames::kFull) throw;
    log("{}; `keyheat watch` cannot ask this agent", failure.what());
    return {mode, random_text()};
  }
}

NamePolicy secret_if_readable() {
  try {
    return secret_holder().value_or(NamePolicy());
  } catch (const Failure&) {
    return {};
  }
}

std::optional<NamePolicy> secret_holder() {
  std::optional<std::string> secret = existing_key_secret(FLAGS_key_secret_file);
  if (!secret) return std::nullopt;
  return NamePolicy(KeyNames::kMasked, *std::move(secret));
}

bool is_given(const char* flag) { return !gflags::GetCommandLineFlagInfoOrDie(flag).is_default; }

bool wants_json() { return choice("format", FLAGS_format, {"table", "json"}) == 1; }
Format report_format() {
  return static_cast<Format>(choice("format", FLAGS_format, {"table", "json", "html"}));
}
size_t top() { return FLAGS_top; }
const std::string& rules_path() { return FLAGS_rules; }

Rules rules() {
  if (FLAGS_rules.empty()) return {};
  return RulesWatcher(FLAGS_rules, secret_if_readable()).load();
}

}  // namespace keyheat
