// The thread that follows a fleet's events and keeps the mirror in step.
#pragma once

#include <atomic>
#include <mutex>
#include <thread>

#include "fleet/store/mirror.h"
#include "fleet/store/store_link.h"
#include "fleet/store/trouble.h"

namespace keyheat {

class Subscriber {
 public:
  // The hot set is listed again at most every `least_refresh`.
  Subscriber(const FleetAddress& address, HotSetWatcher& watcher, Nanos least_refresh);

  // These are for any thread.
  void take_status(size_t part, const PartStatus& status, Nanos asked_at);
  bool is_in_step() const { return is_in_step_; }
  bool holds_keys(size_t part) const { return holds_keys_[part]; }
  std::string trouble() const { return trouble_.get(); }

 private:
  struct Heard {
    PartStatus status;
    Nanos asked_at = 0;
  };

  void run(const std::stop_token& stop);
  void follow(const std::stop_token& stop);
  void catch_up();
  void list(size_t part);
  void settle(bool is_in_step);

  HotSetWatcher& watcher_;
  int database_;
  StoreLink store_;
  Mirror mirror_;
  Heard home_;
  Nanos list_at_ = 0;
  std::atomic<bool> is_in_step_ = false;
  std::array<std::atomic<bool>, kClusterParts> holds_keys_{};
  Trouble trouble_;

  std::mutex mutex_;
  std::map<size_t, Heard> heard_;

  std::jthread thread_;
};

}  // namespace keyheat
