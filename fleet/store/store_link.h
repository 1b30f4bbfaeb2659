// Runs the script on the right server for each part of a store. Used by one thread.
#pragma once

#include <map>
#include <nlohmann/json.hpp>

#include "fleet/store/fleet_address.h"
#include "fleet/store/parts.h"
#include "fleet/store/protocol.h"

namespace keyheat {

class StoreLink {
 public:
  struct Call {
    size_t part = kHomePart;
    StoreJson request;
    StoreJson reply;
    std::string error;  // Empty if there is a reply.
  };
  struct Listing {
    PartStatus status;  // As the first page was read.
    std::vector<HotKey> keys;
  };

  explicit StoreLink(FleetAddress address) : address_(std::move(address)), seeds_{address_.store} {}

  // Looks the store's layout up at first, and again after a failure. Throws a Failure while it knows none.
  size_t parts();
  // One round trip for all, whichever of them fail. Call parts() first.
  void run(std::span<Call> calls);

  // These throw a Failure.
  StoreJson ask(size_t part, StoreJson request);
  Listing list(size_t part);
  // A connection that is subscribed to the fleet's events.
  RedisLink subscribe();

 private:
  struct Node {
    RedisTarget target;
    std::optional<RedisLink> link;
    std::string script_hash;  // Empty until `link` has its database and the script.
    std::string error;        // What ended the last link.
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
  std::vector<Node*> owners_;          // By part; null where no node has its slot.
  bool is_stale_ = true;
  Nanos look_up_at_ = 0;
};

}  // namespace keyheat
