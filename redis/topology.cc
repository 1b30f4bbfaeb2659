// From CLUSTER SLOTS.
#include "redis/topology.h"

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
    node.announced_host.clear();
    const auto about = reply.elements > 3 ? elements_of(*reply.element[3]) : std::span<redisReply*>();
    for (size_t index = 0; index + 1 < about.size(); index += 2) {
      if (text_of(*about[index]) == "hostname") node.announced_host = text_of(*about[index + 1]);
    }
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

}  // namespace keyheat
