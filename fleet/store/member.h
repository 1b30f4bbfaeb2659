// An agent's or an application's part in a fleet: one thread reports to the store and one listens to it.
#pragma once

#include <functional>

#include "fleet/store/backlog.h"
#include "fleet/store/rules_copy.h"
#include "fleet/store/subscriber.h"

namespace keyheat {

class Member {
 public:
  struct Options {
    Nanos report_period = kTick;
    Nanos beat_period = 250 * kMillisecond;  // The longest silence towards the home part.
    Nanos least_refresh = 30 * kSecond;      // Of the whole hot set.
    Outbox::Quota quota = Outbox::kNoQuota;  // For each `report_period`.

    // These are called on the reporter's thread.
    std::function<void()> before_report = [] {};
    // The side of an agent that watches any of the fleet's servers, and otherwise empty.
    std::function<std::string_view()> side = [] { return std::string_view(); };
    std::function<void(const StoredRules&)> on_rules = [](const StoredRules&) {};
  };

  // All that it is given must outlive it.
  Member(const FleetAddress& address, Options options, HotSetWatcher& watcher, Outbox& outbox,
         RulesCopy& rules);

  // What is wrong and how to mend it, or nothing.
  std::string trouble() const;
  bool is_joined() const { return has_reported_ && subscriber_.is_in_step() && trouble().empty(); }
  uint64_t reports() const { return reports_; }
  uint64_t invalidations() const { return invalidations_; }
  uint64_t failures() const { return failures_; }

 private:
  struct Part {
    Nanos called_at = 0;
    bool is_reconciled = false;  // Until its rules are compared with ours, counts could be wasted on it.
    std::string trouble;
  };

  void run(const std::stop_token& stop);
  // Returns whether more batches can be sent at once.
  bool report(bool takes_counts);
  std::vector<StoreLink::Call> due_calls(Nanos now, const Outbox::Alarms& alarms);
  void take_reply(const StoreLink::Call& call, Nanos asked_at);

  Options options_;
  Outbox& outbox_;
  RulesCopy& rules_;
  std::string id_;
  StoreLink store_;
  Backlog backlog_;
  std::vector<Part> parts_;
  std::atomic<bool> has_reported_ = false;
  std::atomic<uint64_t> reports_ = 0;
  std::atomic<uint64_t> invalidations_ = 0;
  std::atomic<uint64_t> failures_ = 0;
  Trouble trouble_;

  Subscriber subscriber_;
  std::jthread thread_;
};

}  // namespace keyheat
