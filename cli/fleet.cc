// `keyheat fleet`: lists, watches and changes a fleet's hot keys and rules.
#include <gflags/gflags.h>

#include <csignal>

#include "agent/files.h"
#include "cli/fleet_flags.h"
#include "cli/output.h"
#include "cli/settings.h"
#include "cli/subcommands.h"
#include "core/log.h"
#include "core/quantity.h"
#include "exporter/text_table.h"
#include "exporter/view.h"
#include "fleet/agent/limits.h"
#include "fleet/store/store_client.h"

DEFINE_string(for, "", "For pin: how long it lasts, such as 2h. By default until it is unpinned.");

namespace keyheat {
namespace {

using Operands = std::span<const std::string>;

std::string store_time_text(StoreTime time) { return time_text(static_cast<double>(time) / 1000); }

std::vector<HotKey> hot_keys(StoreClient& store) {
  std::map<std::string, HotKey> by_name;
  for (size_t shard = 0; shard < store.shards(); ++shard) {
    const StoreClient::Listing listing = store.list(shard);
    for (HotKey key : listing.keys) {
      // Keys cool only when a member calls, and there may be none.
      if (key.pinned_until <= listing.status.now) key.pinned_until = 0;
      if (key.held_until > listing.status.now || key.pinned_until != 0) by_name[key.key] = key;
    }
  }
  std::vector<HotKey> keys;
  for (auto& [name, key] : by_name) keys.push_back(std::move(key));
  std::ranges::stable_sort(keys, std::greater(), [](const HotKey& key) {
    return key.is_counted() ? key.value / key.threshold : 0;
  });
  return keys;
}

std::string pin_text(const HotKey& key) {
  return key.pinned_until == kForever ? "forever" : store_time_text(key.pinned_until);
}

StoreJson key_json(const HotKey& key) {
  StoreJson json{{"key", escape(key.key)},
                 {"reason", key.is_counted() ? key.reason : "pin"},
                 {"first_seen", static_cast<double>(key.since) / 1000},
                 {"pinned", key.pinned_until != 0}};
  if (key.pinned_until % kForever != 0) json["pinned_until"] = static_cast<double>(key.pinned_until) / 1000;
  if (!key.rule.empty()) json["rule"] = key.rule;
  if (key.is_counted())
    json.update({{"value", key.value},
                 {"threshold", key.threshold},
                 {"last_seen", static_cast<double>(key.last) / 1000}});
  return json;
}

int list(const FleetAddress& address, Operands /*operands*/) {
  const bool as_json = wants_json();
  StoreClient store(address);
  const std::vector<HotKey> keys = hot_keys(store);
  if (as_json) {
    StoreJson json{{"fleet", address.name}, {"keys", StoreJson::array()}};
    for (const HotKey& key : keys) json["keys"].push_back(key_json(key));
    return print(json.dump(2) + "\n");
  }
  TextTable table({"REASON", "PEAK", "THRESHOLD", "SINCE", "PINNED UNTIL", "KEY"});
  for (const HotKey& key : keys) {
    const auto amount = [&](double value) {
      return !key.is_counted() ? "-" : key.measure == "bytes" ? size_text(value) : count_text(value);
    };
    const std::string reason = key.rule.empty() ? key.reason : key.reason + " " + unescape(key.rule);
    table.add({key.is_counted() ? escape(reason) : "pin", amount(key.value), amount(key.threshold),
               store_time_text(key.since), key.pinned_until == 0 ? "-" : pin_text(key), escape(key.key)});
  }
  return print(fmt::format("{} hot {} in fleet {}\n{}", count_text(static_cast<double>(keys.size())),
                           keys.size() == 1 ? "key" : "keys", address.name, table.text()));
}

std::string event_text(const FleetEvent& event) {
  const std::string start =
      fmt::format("{}  {}", time_text(to_seconds(unix_now())), kEventNames[static_cast<size_t>(event.kind)]);
  std::string text = event.keys.empty() ? start + "\n" : "";
  for (const HotKey& key : event.keys) text += fmt::format("{}  {}\n", start, escape(key.key));
  return text;
}

// Exits when the connection breaks, since reconnecting would leave an unmarked gap in the output.
int watch(const FleetAddress& address, Operands /*operands*/) {
  const bool as_json = wants_json();
  RedisLink link = StoreClient(address).subscribe();
  log("watching fleet {} at {}", address.name, address.store.label());
  while (true) {
    const std::string message = link.receive_message(kSecond).value_or("");
    if (const std::optional<FleetEvent> event = read_event(message, address.database()))
      print(as_json ? message + "\n" : event_text(*event));
  }
}

// Returns the keys that the store skipped.
std::vector<std::string> send_keys(const FleetAddress& address, StoreJson request, Operands keys) {
  for (const std::string& key : keys) {
    if (unescape(key).size() > kMaxFleetKeyBytes)
      throw UsageError("a fleet's keys have at most {} bytes", kMaxFleetKeyBytes);
  }
  StoreClient store(address);
  std::vector<std::string> skipped;
  for (const std::string& key : keys) {
    const std::string name = escape(unescape(key));
    request["keys"] = StoreJson::array({name});
    if (read_dropped(store.ask(shard_of(name, store.shards()), request)) > 0) skipped.push_back(name);
  }
  return skipped;
}

int pin(const FleetAddress& address, Operands keys) {
  StoreJson request{{"op", "pin"}};
  if (!FLAGS_for.empty()) {
    const double seconds = parse_seconds(FLAGS_for).value_or(0);
    if (seconds < 1 || seconds > 1e8) throw UsageError("--for must be from 1s to 3 years, such as 90s or 2h");
    request["duration"] = static_cast<StoreTime>(seconds * 1000);
  }
  if (const auto left = send_keys(address, request, keys); !left.empty())
    throw Failure("the hot set is full, so these are not pinned: {}; raise the rules' counts",
                  fmt::join(left, " "));
  return 0;
}

int unpin(const FleetAddress& address, Operands keys) {
  if (const auto left = send_keys(address, {{"op", "unpin"}}, keys); !left.empty())
    throw Failure("these were not pinned: {}; `keyheat fleet list` shows the pins", fmt::join(left, " "));
  return 0;
}

int set_rules(const FleetAddress& address, const std::string& path) {
  const std::string yaml = read_file(path == "-" ? "/dev/stdin" : path, "rules file", Rules::kMaxFileBytes);
  const std::string limits =
      limits_json(*parse_rules(yaml, escape(path)).for_server(fleet_label(address.name)));
  StoreClient store(address);
  const StoredRules stored =
      read_rules(store.ask(kHomeShard, {{"op", "set_rules"}, {"yaml", yaml}, {"limits", limits}}));
  for (size_t shard = kHomeShard + 1; shard < store.shards(); ++shard)
    store.ask(shard, copy_rules_request(stored));
  return print(fmt::format("fleet {} has version {} of its rules\n", address.name, stored.version.number));
}

int show_or_set_rules(const FleetAddress& address, Operands files) {
  if (!files.empty() || !rules_path().empty())
    return set_rules(address, files.empty() ? rules_path() : files.front());
  const bool as_json = wants_json();
  const StoredRules stored = read_rules(StoreClient(address).ask(kHomeShard, {{"op", "rules"}}));
  if (stored.version.number < 0)
    throw Failure("fleet {} has no rules yet; start an agent, or run `keyheat fleet rules FILE`",
                  address.name);
  if (as_json) {
    const StoreJson json{{"version", stored.version.number},
                         {"set_at", static_cast<double>(stored.version.set_at) / 1000},
                         {"yaml", stored.yaml}};
    return print(json.dump(2) + "\n");
  }
  if (stored.version.number == 0) return print("# version 0: the built-in rules\n");
  return print(fmt::format("# version {}, set at {}\n{}", stored.version.number,
                           store_time_text(stored.version.set_at), stored.yaml));
}

struct Action {
  std::string_view name;
  std::string_view takes;
  size_t min_operands;
  size_t max_operands;
  int (*run)(const FleetAddress&, Operands);
};

constexpr auto kActions = std::to_array<Action>({{"list", "only flags", 0, 0, list},
                                                 {"watch", "only flags", 0, 0, watch},
                                                 {"pin", "one or more keys", 1, SIZE_MAX, pin},
                                                 {"unpin", "one or more keys", 1, SIZE_MAX, unpin},
                                                 {"rules", "at most one file", 0, 1, show_or_set_rules}});

int run_fleet(const Arguments& arguments) {
  const Operands operands = Operands(arguments).subspan(1);
  if (arguments.front() == "script" && operands.empty()) return print(store_script());
  const auto* action = std::ranges::find(kActions, arguments.front(), &Action::name);
  if (action == kActions.end())
    throw UsageError("`keyheat fleet` cannot \"{}\"; use list, watch, pin, unpin, rules or script",
                     escape(arguments.front()));
  if (operands.size() < action->min_operands || operands.size() > action->max_operands)
    throw UsageError("`keyheat fleet {}` takes {}", action->name, action->takes);
  const std::optional<FleetAddress> address = fleet_address();
  if (!address) throw UsageError("name the fleet's store, as in --fleet=redis://store.internal:6379");
  (void)std::signal(SIGPIPE, SIG_IGN);
  return action->run(*address, operands);
}

}  // namespace

Subcommand fleet_subcommand() {
  return {"fleet",
          "list | watch | pin KEY... | unpin KEY... | rules [FILE] | script",
          "Show and change a fleet's hot keys and rules.",
          "keyheat fleet pin product:42 --for=2h --fleet=redis://store.internal:6379",
          with_fleet_flags({"format", "for", "rules"}),
          run_fleet};
}

}  // namespace keyheat
