// The fleet's write path. It sits between a worker's parser and its table, so an invalidation waits for no
// batch and no tick. It also keeps the store's own traffic from being counted.
#pragma once

#include "fleet/agent/fleet_servers.h"
#include "fleet/agent/invalidator.h"
#include "fleet/agent/long_names.h"

namespace keyheat {

class WriteTap final : public EventSink {
 public:
  // What the taps of all workers share.
  struct Shared {
    FleetServers& servers;
    Invalidator& invalidator;
    LongNames& long_names;
    ReportBuffer& buffer;
  };

  WriteTap(EventSink& next, Shared shared, bool is_sampled)
      : next_(next), shared_(shared), is_sampled_(is_sampled) {}

  void on_commands(Peer& peer, std::span<const SentCommand> commands) override {
    if (!is_store_traffic(peer)) next_.on_commands(peer, commands);
  }
  void on_activity(Peer& peer, const Activity& activity) override {
    if (!is_store_traffic(peer)) next_.on_activity(peer, activity);
  }
  void on_answer(Peer& peer, const Answer& answer) override {
    if (answer.flush != Answer::Flush::kNone && may_be_member(peer)) shared_.buffer.flush();
    if (!is_store_traffic(peer)) next_.on_answer(peer, answer);
  }
  void on_access(Peer& peer, const Access& access) override {
    if (observe(peer, {&access, 1})) next_.on_access(peer, access);
  }
  void on_exchanges(Peer& peer, std::span<const Access> accesses, Nanos answered_at) override {
    if (observe(peer, accesses)) next_.on_exchanges(peer, accesses, answered_at);
  }
  void on_call(Peer& peer, const Call& call) override {
    if (!is_store_traffic(peer)) next_.on_call(peer, call);
  }
  void on_encrypted(Peer& peer, uint64_t bytes) override {
    if (!is_store_traffic(peer)) next_.on_encrypted(peer, bytes);
  }
  void on_missing_reply(Peer& peer) override {
    if (!is_store_traffic(peer)) next_.on_missing_reply(peer);
  }
  // A sample misses writes all the time, and a cached value's lifetime is what covers those.
  void on_possible_lost_write(Peer& peer) override {
    if (!is_sampled_ && may_be_member(peer)) shared_.buffer.report_loss();
  }
  void on_long_name(std::string_view stored, std::string_view whole) override {
    shared_.long_names.add(stored, whole);
  }

 private:
  // Returns whether the accesses are to be counted.
  bool observe(const Peer& peer, std::span<const Access> accesses) {
    if (!may_be_member(peer)) return !role_of(peer).is_store;
    bool has_application_key = false;
    for (const Access& access : accesses) {
      if (access.may_have_written) shared_.invalidator.on_write(access.key, access.time);
      has_application_key = has_application_key || !access.key.starts_with(kStorePrefix);
    }
    return has_application_key || !role_of(peer).is_store;
  }

  // A store that is also one of the fleet's servers has applications too. Only there does a client's name
  // matter, and it can never hide an access to their keys.
  bool is_store_traffic(const Peer& peer) {
    return role_of(peer).is_store &&
           (!may_be_member(peer) || (peer.info && peer.info->name == kFleetClientName));
  }
  bool may_be_member(const Peer& peer) {
    const FleetServers::Role role = role_of(peer);
    return role.membership >=
           (role.is_store ? FleetServers::Membership::kMember : FleetServers::Membership::kUnnamed);
  }
  FleetServers::Role role_of(const Peer& peer) {
    if (const uint64_t version = shared_.servers.version(); std::exchange(version_, version) != version)
      roles_.clear();
    const auto [known, is_new] = roles_.try_emplace(peer.server.hash());
    if (is_new) known->second = shared_.servers.role_of(peer.server);
    return known->second;
  }

  EventSink& next_;
  const Shared shared_;
  const bool is_sampled_;
  uint64_t version_ = 0;
  absl::flat_hash_map<uint64_t, FleetServers::Role, Prehashed> roles_;
};

}  // namespace keyheat
