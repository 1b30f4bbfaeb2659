// After any failure, including MOVED, the cluster topology is fetched again and the caller retries.
#include "fleet/store/store_client.h"

#include "core/failure.h"
#include "core/key_name.h"
#include "redis/topology.h"

namespace keyheat {
namespace {

constexpr Nanos kMinPause = 100 * kMillisecond;

// Backs off for as long as the failed attempt took, so that a slow node cannot keep delaying the others.
Nanos retry_time(Nanos tried_at) {
  const Nanos now = monotonic_now();
  return now + std::max(kMinPause, now - tried_at);
}

}  // namespace

size_t StoreClient::shards() {
  const Nanos now = monotonic_now();
  if (!is_stale_ || (!owners_.empty() && now < look_up_at_)) return owners_.size();
  try {
    look_up(RedisTarget(seeds_.front()));
    is_stale_ = false;
  } catch (const Failure&) {
    std::rotate(seeds_.begin(), seeds_.begin() + 1, seeds_.end());
    if (owners_.empty()) throw;
  }
  look_up_at_ = retry_time(now);
  return owners_.size();
}

void StoreClient::look_up(const RedisTarget& seed) {
  RedisLink link(seed);
  const std::optional<std::vector<SlotRange>> ranges = slots_of(link, seed);
  std::map<std::string, Node> previous = std::exchange(nodes_, {});
  const auto node_of = [&](const RedisTarget& target) {
    nodes_.insert(previous.extract(target.label()));
    Node& node = nodes_[target.label()];
    node.target = target;
    return &node;
  };
  seeds_ = {seed};
  const auto remember = [&](const RedisTarget& target) {
    if (std::ranges::count(seeds_, target.label(), &RedisTarget::label) == 0) seeds_.push_back(target);
  };
  remember(address_.store);
  owners_.assign(ranges ? kClusterShards : 1, ranges ? nullptr : node_of(seed));
  for (size_t shard = 0; ranges && shard < kClusterShards; ++shard) {
    const int64_t slot = cluster_slot(shard_tag(shard, kClusterShards)).value_or(0);
    for (const SlotRange& range : *ranges) {
      if (slot < range.first || slot > range.last) continue;
      owners_[shard] = node_of(range.primary);
      remember(range.primary);
      remember(range.replica.value_or(range.primary));
    }
  }
  if (const auto own = nodes_.find(seed.label()); own != nodes_.end() && !own->second.link)
    own->second = {.target = own->second.target, .link = std::move(link)};
}

template <typename Use>
void StoreClient::attempt(Node& node, std::span<Call* const> calls, Use use) {
  const Nanos now = monotonic_now();
  try {
    if (now >= node.retry_at) return use();
  } catch (const Failure& failure) {
    node = {.target = node.target, .error = failure.what(), .retry_at = retry_time(now)};
  }
  is_stale_ = true;
  for (Call* call : calls) call->error = call->reply.is_object() ? "" : node.error;
}

void StoreClient::run(std::span<Call> calls) {
  std::map<Node*, std::vector<Call*>> by_node;
  for (Call& call : calls) {
    if (Node* owner = call.shard < owners_.size() ? owners_[call.shard] : nullptr) {
      by_node[owner].push_back(&call);
    } else {
      call.error =
          fmt::format("the cluster at {} has slots that no node serves; see `redis-cli --cluster check`",
                      address_.store.label());
      is_stale_ = true;
    }
  }
  for (auto& entry : by_node) attempt(*entry.first, entry.second, [&] { send(*entry.first, entry.second); });
  for (auto& entry : by_node)
    attempt(*entry.first, entry.second, [&] { receive(*entry.first, entry.second); });
}

void StoreClient::send(Node& node, std::span<Call* const> calls) {
  RedisLink& link = node.link ? *node.link : node.link.emplace(node.target);
  if (node.script_hash.empty()) {
    if (address_.database() != 0) link.need({"SELECT", std::to_string(address_.database())});
    node.script_hash = text_of(*link.need({"SCRIPT", "LOAD", store_script()}));
  }
  // Each time, for agents that are younger than the connection. It matters where the store has applications
  // too.
  link.queue({"CLIENT", "SETNAME", kFleetClientName});
  for (Call* call : calls) {
    call->request.update({{"format", kStoreFormat}, {"db", address_.database()}});
    link.queue(
        {"EVALSHA", node.script_hash, "1",
         fmt::format("{}{}:{{{}}}", kStorePrefix, address_.name, shard_tag(call->shard, owners_.size())),
         call->request.dump(-1, ' ', false, StoreJson::error_handler_t::replace)});
  }
  link.send();
}

void StoreClient::receive(Node& node, std::span<Call* const> calls) {
  if (!node.link) return;  // Its calls were not sent.
  RedisLink& link = *node.link;
  link.receive();
  for (Call* call : calls) {
    const RedisReply reply = link.receive();
    const std::string_view text = text_of(*reply);
    if (!is_error(*reply)) call->reply = StoreJson::parse(text, nullptr, false);
    if (call->reply.is_object()) continue;
    call->error =
        fmt::format("{} refused the fleet's script: {}", node.target.label(), escape(text.substr(0, 200)));
    is_stale_ = true;
    // A new connection loads the script again, and finds the new primary behind the same name.
    if (text.starts_with("NOSCRIPT") || text.find("READONLY") != std::string_view::npos)
      throw Failure("{}", call->error);
  }
}

StoreJson StoreClient::ask(size_t shard, StoreJson request) {
  Call call{shard, std::move(request)};
  shards();
  run({&call, 1});
  if (!call.error.empty()) throw Failure("{}", call.error);
  return std::move(call.reply);
}

StoreClient::Listing StoreClient::list(size_t shard) {
  Listing listing;
  std::string cursor = "0";
  do {
    const StoreJson page = ask(shard, {{"op", "list"}, {"cursor", cursor}});
    if (cursor == "0") listing.status = read_status(page);
    std::ranges::move(read_keys(page), std::back_inserter(listing.keys));
    cursor = page.value("cursor", "0");
    // HSCAN may repeat keys.
  } while (cursor != "0" && listing.keys.size() < 2 * kMaxHotKeys);
  return listing;
}

RedisLink StoreClient::subscribe() {
  is_stale_ = true;
  shards();
  // Invalidations are published on this node, so they need not cross the cluster's bus.
  RedisLink link(owners_[kHomeShard] != nullptr ? owners_[kHomeShard]->target : seeds_.front());
  link.need({"SUBSCRIBE", address_.channel()});
  return link;
}

}  // namespace keyheat
