// From CLUSTER SLOTS and INFO.
#include "store/topology.h"

#include <map>
#include <regex>

namespace keyheat {

std::optional<std::vector<SlotRange>> slots_of(RedisLink& link, const RedisTarget& target) {
  if (text_of(*link.need({"INFO", "cluster"})).find("cluster_enabled:1") == std::string_view::npos)
    return std::nullopt;
  const auto node_of = [&](const redisReply& reply) {
    RedisTarget node = target;
    if (reply.elements < 2) return node;
    // A node that does not know its own address is the one that was asked.
    const std::string_view host = text_of(*reply.element[0]);
    if (!host.empty() && host != "?") node.host = host;
    node.port = static_cast<uint16_t>(reply.element[1]->integer);
    return node;
  };
  std::vector<SlotRange> ranges;
  const RedisReply slots = link.need({"CLUSTER", "SLOTS"});
  for (const redisReply* range : elements_of(*slots)) {
    if (range->elements < 3) continue;
    ranges.push_back({range->element[0]->integer, range->element[1]->integer, node_of(*range->element[2])});
    if (range->elements > 3) ranges.back().replica = node_of(*range->element[3]);
  }
  return ranges;
}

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
