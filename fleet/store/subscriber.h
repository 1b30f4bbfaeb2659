// The thread that receives a fleet's events and keeps the hot set in sync.
#pragma once

#include <atomic>
#include <mutex>
#include <thread>

#include "fleet/store/hot_set.h"
#include "fleet/store/last_error.h"
#include "fleet/store/store_client.h"

namespace keyheat {

class Subscriber {
 public:
  // The hot set is listed again at most every `min_refresh_period`.
  Subscriber(const FleetAddress& address, HotSetListener& listener, Nanos min_refresh_period);

  // These are for any thread.
  void take_status(size_t shard, const ShardStatus& status, Nanos asked_at);
  bool is_in_sync() const { return is_in_sync_; }
  bool holds_keys(size_t shard) const { return holds_keys_[shard]; }
  std::string error() const { return error_.get(); }

 private:
  struct StatusReply {
    ShardStatus status;
    Nanos asked_at = 0;
  };

  void run(const std::stop_token& stop);
  void follow(const std::stop_token& stop);
  void catch_up();
  void list(size_t shard);
  void update_trust(bool is_in_sync);

  HotSetListener& listener_;
  int database_;
  StoreClient store_;
  HotSet hot_set_;
  StatusReply home_;
  Nanos list_at_ = 0;
  std::atomic<bool> is_in_sync_ = false;
  std::array<std::atomic<bool>, kClusterShards> holds_keys_{};
  LastError error_;

  std::mutex mutex_;
  std::map<size_t, StatusReply> replies_;

  std::jthread thread_;
};

}  // namespace keyheat
