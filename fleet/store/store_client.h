// Runs the script on the right server for each shard of a store. Used by one thread.
#pragma once

#include <map>
#include <nlohmann/json.hpp>

#include "fleet/store/fleet_address.h"
#include "fleet/store/protocol.h"
#include "fleet/store/shards.h"

namespace keyheat {

class StoreClient {
 public:
  struct Call {
    size_t shard = kHomeShard;
    StoreJson request;
    StoreJson reply;
    std::string error;  // Empty if there is a reply.
  };
  struct Listing {
    ShardStatus status;  // As the first page was read.
    std::vector<HotKey> keys;
  };

  explicit StoreClient(FleetAddress address) : address_(std::move(address)), seeds_{address_.store} {}

  // Fetches the topology on first use and after a failure. Throws a Failure if it has never succeeded.
  size_t shards();
  // Pipelines the calls in one round trip. Each may fail on its own. Call shards() first.
  void run(std::span<Call> calls);

  // These throw a Failure.
  StoreJson ask(size_t shard, StoreJson request);
  Listing list(size_t shard);
  // A connection that is subscribed to the fleet's events.
  RedisLink subscribe();

 private:
  struct Node {
    RedisTarget target;
    std::optional<RedisLink> link;
    std::string script_hash;  // Empty until `link` has its database and the script.
    std::string error;        // Why the last connection failed.
    Nanos retry_at = 0;
  };

  void look_up(const RedisTarget& seed);
  template <typename Use>
  void attempt(Node& node, std::span<Call* const> calls, Use use);
  void send(Node& node, std::span<Call* const> calls);
  void receive(Node& node, std::span<Call* const> calls);

  FleetAddress address_;
  std::vector<RedisTarget> seeds_;
  std::map<std::string, Node> nodes_;  // By label.
  std::vector<Node*> owners_;          // By shard; null where no node has its slot.
  bool is_stale_ = true;
  Nanos look_up_at_ = 0;
};

}  // namespace keyheat
