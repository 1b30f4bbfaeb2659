// From CLUSTER SLOTS.
#include "redis/topology.h"

#include "redis/info.h"

namespace keyheat {
namespace {

// No ACL can forbid HELLO, but servers before Redis 6 lack it.
bool is_cluster(RedisLink& link) {
  const Fields info = ask_info(link, "cluster");
  if (const auto found = info.find("cluster_enabled"); found != info.end()) return found->second == "1";
  const RedisReply hello = link.ask({"HELLO", "2"});
  return is_error(*hello) ? !is_error(*link.ask({"CLUSTER", "SLOTS"}))
                          : field_of(*hello, "mode") == "cluster";
}

RedisTarget node_of(const redisReply& reply, const RedisTarget& asked) {
  if (reply.elements < 2) return asked;
  RedisTarget node =
      asked.peer_at(text_of(*reply.element[0]), static_cast<uint16_t>(reply.element[1]->integer));
  if (reply.elements > 3) node.announced_host = field_of(*reply.element[3], "hostname");
  return node;
}

}  // namespace

std::optional<std::vector<SlotRange>> slots_of(RedisLink& link, const RedisTarget& target) {
  if (!is_cluster(link)) return std::nullopt;
  std::vector<SlotRange> ranges;
  const RedisReply slots = link.ask({"CLUSTER", "SLOTS"});
  link.check("CLUSTER SLOTS", *slots);
  for (const redisReply* range : elements_of(*slots)) {
    if (range->elements < 3) continue;
    ranges.push_back(
        {range->element[0]->integer, range->element[1]->integer, node_of(*range->element[2], target)});
    for (const redisReply* replica : elements_of(*range).subspan(3))
      ranges.back().replicas.push_back(node_of(*replica, target));
    if (range->elements > 3) ranges.back().replica = ranges.back().replicas.front();
  }
  return ranges;
}

}  // namespace keyheat
