// An agent's or an application's membership of a fleet: a reporter thread and a subscriber thread.
#pragma once

#include <functional>

#include "fleet/store/backlog.h"
#include "fleet/store/rules_sync.h"
#include "fleet/store/subscriber.h"

namespace keyheat {

class Member {
 public:
  struct Options {
    Nanos report_period = kTick;
    Nanos heartbeat_period = 250 * kMillisecond;         // The longest time between calls to the home shard.
    Nanos min_refresh_period = 30 * kSecond;             // The shortest time between listings of the hot set.
    ReportBuffer::Quota quota = ReportBuffer::kNoQuota;  // For each `report_period`.

    // These are called on the reporter's thread.
    std::function<void()> before_report = [] {};
    // A library's counts of its own accesses since the last call.
    std::function<ReportBuffer::Counts()> take_own_counts = [] { return ReportBuffer::Counts(); };
    // The side of an agent that watches any of the fleet's servers, and otherwise empty.
    std::function<std::string_view()> side = [] { return std::string_view(); };
    std::function<void(const StoredRules&)> on_rules = [](const StoredRules&) {};
  };

  // `listener`, `buffer` and `rules` must outlive it.
  Member(const FleetAddress& address, Options options, HotSetListener& listener, ReportBuffer& buffer,
         RulesSync& rules);

  // The current error and its fix; empty if there is none.
  std::string error() const;
  bool is_joined() const { return has_reported_ && subscriber_.is_in_sync() && error().empty(); }
  // Whether an agent watches the fleet's servers, as far as is known.
  bool is_watched() const { return is_watched_; }
  uint64_t reports() const { return reports_; }
  uint64_t invalidations() const { return invalidations_; }
  uint64_t failures() const { return failures_; }

 private:
  struct Shard {
    Nanos called_at = 0;
    bool is_reconciled = false;  // It has the latest rules. Without them it would not count a batch.
    std::string error;
  };

  void run(const std::stop_token& stop);
  // Returns whether more batches can be sent at once.
  bool report(bool takes_counts);
  std::vector<StoreClient::Call> due_calls(Nanos now, const ReportBuffer::Invalidations& invalidations);
  void take_reply(const StoreClient::Call& call, Nanos asked_at);

  Options options_;
  ReportBuffer& buffer_;
  RulesSync& rules_;
  std::string id_;
  StoreClient store_;
  Backlog backlog_;
  std::vector<Shard> shards_;
  std::atomic<bool> has_reported_ = false;
  std::atomic<bool> is_watched_ = false;
  std::atomic<uint64_t> reports_ = 0;
  std::atomic<uint64_t> invalidations_ = 0;
  std::atomic<uint64_t> failures_ = 0;
  LastError error_;

  Subscriber subscriber_;
  std::jthread thread_;
};

}  // namespace keyheat
