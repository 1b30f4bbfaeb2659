// Which of the servers that an agent sees share the fleet's keyspace, and which are its store. It is thread
// safe.
#pragma once

#include <atomic>
#include <mutex>

#include "core/selector.h"
#include "tables/aggregates.h"

namespace keyheat {

class FleetServers {
 public:
  enum class Membership : uint8_t {
    kOutside,
    kUnnamed,  // It will be a member if its pod, which is not known yet, matches. Its writes count meanwhile.
    kMember,
  };
  struct Role {
    Membership membership = Membership::kOutside;
    bool is_store = false;
  };

  // `names_pods` is whether servers can get pods at all.
  FleetServers(Selector selector, bool names_pods)
      : selector_(std::move(selector)), names_pods_(names_pods) {}

  Membership membership_of(const std::string& label, const Pod& pod) const {
    if (selector_.selects(label, pod)) return Membership::kMember;
    return !pod && names_pods_ && selector_.has_workloads() ? Membership::kUnnamed : Membership::kOutside;
  }

  Role role_of(const ServerId& server) const {
    const std::scoped_lock lock(mutex_);
    const auto known = memberships_.find(server.hash());
    const auto is_this = [&](const ServerId& node) {
      // Every pod has a loopback address of its own.
      const bool is_elsewhere =
          node.endpoint.address.is_loopback() && server.netns != 0 && server.netns != node.netns;
      return node.endpoint == server.endpoint && !is_elsewhere;
    };
    return {known != memberships_.end() ? known->second : membership_of(server.endpoint.text(), {}),
            std::ranges::any_of(store_nodes_, is_this)};
  }
  // Rises whenever role_of() may give another answer.
  uint64_t version() const { return version_; }

  // Takes in the servers' labels and pods.
  void update(const Aggregates& aggregates) {
    Memberships fresh;
    for (const auto& server : aggregates.servers()) {
      if (server) fresh[server->id().hash()] = membership_of(server->label(), server->pod());
    }
    const std::scoped_lock lock(mutex_);
    memberships_ = std::move(fresh);
    ++version_;
  }

  void add_store_node(const ServerId& node) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(store_nodes_, [&](const ServerId& known) { return known.endpoint == node.endpoint; });
    if (store_nodes_.size() == kMaxStoreNodes) store_nodes_.erase(store_nodes_.begin());
    store_nodes_.push_back(node);
    ++version_;
  }

 private:
  static constexpr size_t kMaxStoreNodes = 32;
  using Memberships = absl::flat_hash_map<uint64_t, Membership, Prehashed>;

  const Selector selector_;
  const bool names_pods_;
  mutable std::mutex mutex_;
  Memberships memberships_;
  std::vector<ServerId> store_nodes_;  // The latest that the agent has connected to.
  std::atomic<uint64_t> version_ = 0;
};

}  // namespace keyheat
