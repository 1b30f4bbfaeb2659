// Which pod a server or a client is. Answers come from a cache, which a thread fills at a bounded rate.
#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <thread>
#include <variant>

#include "core/address.h"
#include "kube/api.h"

namespace keyheat {

class PodNames {
 public:
  static constexpr size_t kMaxEntries = 8192;

  struct Options {
    std::string node;
    std::string cgroup_root;  // Empty if the source knows no cgroups.
    std::string account;
  };

  // Throws a Failure outside a cluster. `on_change` is called from the thread when a name has been learnt.
  PodNames(Options options, std::function<void()> on_change);

  // The pod that it was at `seen_at`, the monotonic time of its latest traffic. None of these waits: what is
  // not known yet is asked for, and comes back empty.
  Pod server(const ServerId& id, Nanos seen_at);
  Pod client(const Address& address, Nanos seen_at);
  Pod client_if_known(const Address& address);

  uint64_t failures() const { return failures_; }
  // Why the latest request failed; empty if it did not.
  std::string error();

 private:
  using CgroupId = uint64_t;
  using Subject = std::variant<CgroupId, Address>;
  struct Owner {
    Pod pod;
    Nanos started_at = 0;
    Nanos listed_at = 0;        // The latest time that the API named it.
    Nanos gone_at = INT64_MAX;  // The first time that it no longer did.
  };
  struct Entry {
    bool is_owned() const { return !owners.empty() && owners.front().gone_at == INT64_MAX; }

    std::vector<Owner> owners;  // Latest first.
    Nanos learnt_at = 0;
    Nanos due_at = 0;  // Its place in the queue and, while it has no owner, the time of its next try.
    Nanos wanted_at = 0;
    Nanos retry = kSecond;
    bool is_asked = false;
  };

  using Entries = std::map<Subject, Entry>;

  Entries::iterator next(Nanos searches_paid_until);
  Owner want(const Subject& subject, Nanos seen_at, Nanos lifetime);
  void run(const std::stop_token& stop);
  // `owner` is the pod that had it at the last answer, if any.
  PodList ask(const Subject& subject, const Pod& owner, const std::stop_token& stop);
  void learn(const Subject& subject, const ListedPod& listed);
  void learn_cgroups(const PodList& list);

  Options options_;
  KubeApi api_;
  std::function<void()> on_change_;
  std::atomic<uint64_t> failures_ = 0;
  std::mutex mutex_;
  std::condition_variable_any asked_;
  Entries entries_;
  std::string error_;
  std::jthread thread_;
};

}  // namespace keyheat
