// From a cluster's slots and INFO.
#include "scan/reach.h"

#include <map>
#include <regex>

#include "redis/topology.h"

namespace keyheat {

std::vector<RedisTarget> nodes_of(const RedisTarget& target, bool prefers_replicas) {
  RedisLink link(target);
  std::map<std::string, RedisTarget> by_primary;
  for (const SlotRange& range : slots_of(link, target).value_or(std::vector<SlotRange>())) {
    by_primary.try_emplace(range.primary.label(),
                           prefers_replicas ? range.replica.value_or(range.primary) : range.primary);
  }
  std::vector<RedisTarget> nodes;
  nodes.reserve(by_primary.size());
  for (auto& [label, node] : by_primary) nodes.push_back(std::move(node));
  return nodes.empty() ? std::vector{target} : nodes;
}

std::vector<DatabaseSize> databases_of(RedisLink& link, const RedisTarget& target) {
  const std::string info(text_of(*link.need({"INFO", "keyspace"})));
  const std::regex line(R"(\ndb(\d{1,9}):keys=(\d{1,18}))");
  std::vector<DatabaseSize> databases;
  for (std::sregex_iterator match(info.begin(), info.end(), line); match != std::sregex_iterator(); ++match) {
    const DatabaseSize database{std::stoi(match->str(1)), std::stoull(match->str(2))};
    if (target.database.value_or(database.index) == database.index) databases.push_back(database);
  }
  return databases;
}

}  // namespace keyheat
