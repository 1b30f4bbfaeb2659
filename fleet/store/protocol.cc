// Converts the protocol's messages to and from JSON.
#include "fleet/store/protocol.h"

#include <nlohmann/json.hpp>

#include "core/key_name.h"

namespace keyheat {
namespace {

int64_t integer(const StoreJson& object, const char* field) {
  constexpr auto kMax = static_cast<double>(kForever);
  return static_cast<int64_t>(std::clamp(object.value(field, 0.0), -1.0, kMax));
}

Position position_of(const StoreJson& object) { return {integer(object, "epoch"), integer(object, "seq")}; }

void read_details(const StoreJson& about, HotKey& key) {
  key.since = integer(about, "since");
  key.pinned_until = integer(about, "pinned_until");
  key.measure = about.value("measure", "");
  key.reason = about.value("reason", "");
  key.rule = about.value("rule", "");
  key.value = about.value("value", 0.0);
  key.threshold = about.value("threshold", 0.0);
  key.last = integer(about, "last");
  key.held_until = integer(about, "held_until");
}

StoreJson details_json(const HotKey& key) {
  StoreJson about{{"since", key.since}};
  if (key.pinned_until != 0) about["pinned_until"] = key.pinned_until;
  if (!key.rule.empty()) about["rule"] = key.rule;
  if (!key.is_counted()) return about;
  about.update({{"measure", key.measure},
                {"reason", key.reason},
                {"value", key.value},
                {"threshold", key.threshold},
                {"last", key.last},
                {"held_until", key.held_until}});
  return about;
}

}  // namespace

std::vector<HotKey> read_keys(const StoreJson& reply) {
  std::vector<HotKey> keys;
  const auto names = reply.find("keys");
  const auto about = reply.find("about");
  for (size_t index = 0; names != reply.end() && index < names->size(); ++index) {
    HotKey& key = keys.emplace_back(HotKey{unescape(names->at(index).get_ref<const std::string&>())});
    if (about != reply.end()) read_details(about->at(index), key);
  }
  return keys;
}

std::optional<FleetEvent> read_event(std::string_view message, int database) {
  try {
    const StoreJson json = StoreJson::parse(message);
    const auto* kind = std::ranges::find(kEventNames, json.value("event", ""));
    if (kind == kEventNames.end() || json.value("db", database) != database) return std::nullopt;
    return FleetEvent{static_cast<FleetEvent::Kind>(kind - kEventNames.begin()), read_keys(json),
                      json.value("part", ""), position_of(json)};
  } catch (const StoreJson::exception&) {
    return std::nullopt;
  }
}

uint64_t read_dropped(const StoreJson& reply) { return static_cast<uint64_t>(integer(reply, "dropped")); }

ShardStatus read_status(const StoreJson& reply) {
  return {.now = integer(reply, "now"),
          .position = position_of(reply),
          .rules = {integer(reply, "rules_version"), integer(reply, "rules_set_at")},
          .doubt = reply.value("doubt", true),
          .watched = reply.value("watched", false),
          .full = reply.value("full", false),
          .dropped = read_dropped(reply),
          .side = reply.value("side", "")};
}

StoredRules read_rules(const StoreJson& reply) {
  return {{integer(reply, "version"), integer(reply, "set_at")},
          reply.value("yaml", ""),
          reply.value("limits", ""),
          reply.value("files", "")};
}

StoreJson copy_rules_request(const StoredRules& rules) {
  return {{"op", "copy_rules"}, {"version", rules.version.number}, {"set_at", rules.version.set_at},
          {"yaml", rules.yaml}, {"limits", rules.limits},          {"files", rules.files}};
}

StoreJson restore_request(const std::vector<const HotKey*>& keys) {
  StoreJson request{{"op", "restore"}};
  for (const HotKey* key : keys) {
    request["keys"].push_back(escape(key->key));
    request["about"].push_back(details_json(*key));
  }
  return request;
}

}  // namespace keyheat
