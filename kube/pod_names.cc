// A server on this node is known by its cgroup, since pods share addresses such as 127.0.0.1. All else is
// known by its address, which passes to other pods and so is asked for again while it has traffic.
#include "kube/pod_names.h"

#include <algorithm>

#include "capture/cgroup.h"
#include "core/log.h"

namespace keyheat {
namespace {

constexpr Nanos kClientLifetime = 60 * kSecond;
constexpr Nanos kServerLifetime = 600 * kSecond;
// How long a new pod's status may take to reach the API.
constexpr Nanos kStatusDelay = 30 * kSecond;
constexpr size_t kMaxOwners = 4;
constexpr Nanos kRequestCost = kSecond;
constexpr Nanos kBurst = 10 * kRequestCost;
// A search by address walks every pod in the API server, so searches have a budget of their own.
constexpr Nanos kSearchCost = 60 * kSecond;
constexpr Nanos kSearchBurst = 20 * kSearchCost;
// An address that was nobody's is searched for again only with this much of the budget left for new ones.
constexpr Nanos kSearchReserve = 10 * kSearchCost;
constexpr Nanos kMaxPause = 60 * kSecond;

}  // namespace

PodNames::PodNames(Options options, std::function<void()> on_change)
    : options_(std::move(options)),
      api_(options_.account),
      on_change_(std::move(on_change)),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

// A server keeps its name while the API is down, since its rules depend on it.
Pod PodNames::server(const ServerId& id, Nanos seen_at) {
  if (id.cgroup != 0 && !options_.cgroup_root.empty()) return want(id.cgroup, seen_at, INT64_MAX).pod;
  return id.endpoint.address.is_loopback() ? Pod{} : want(id.endpoint.address, seen_at, kServerLifetime).pod;
}

Pod PodNames::client(const Address& address, Nanos seen_at) {
  const Owner owner = want(address, seen_at, kClientLifetime);
  return seen_at - owner.listed_at < 2 * kClientLifetime ? owner.pod : Pod{};
}

Pod PodNames::client_if_known(const Address& address) {
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(address);
  if (found == entries_.end() || !found->second.is_owned()) return {};
  const Owner& owner = found->second.owners.front();
  return monotonic_now() - owner.listed_at < kClientLifetime ? owner.pod : Pod{};
}

std::string PodNames::error() {
  const std::scoped_lock lock(mutex_);
  return error_;
}

PodNames::Owner PodNames::want(const Subject& subject, Nanos seen_at, Nanos lifetime) {
  const Nanos now = monotonic_now();
  const std::scoped_lock lock(mutex_);
  if (entries_.size() >= kMaxEntries && !entries_.contains(subject)) {
    std::erase_if(entries_,
                  [&](const auto& entry) { return now - entry.second.wanted_at > kClientLifetime; });
    if (entries_.size() >= kMaxEntries) {
      ++failures_;
      return {};
    }
  }
  Entry& entry = entries_[subject];
  entry.wanted_at = now;
  const bool is_due = entry.is_owned() ? now - entry.learnt_at >= lifetime : now >= entry.due_at;
  const bool is_settled = entry.learnt_at > seen_at + (entry.is_owned() ? 0 : kStatusDelay);
  if (!is_settled && is_due && !std::exchange(entry.is_asked, true)) asked_.notify_one();
  const auto owner =
      std::ranges::find_if(entry.owners, [&](const Owner& one) { return one.started_at <= seen_at; });
  return owner != entry.owners.end() && seen_at < owner->gone_at ? *owner : Owner{};
}

// Those that were never asked for come first, and servers among them.
PodNames::Entries::iterator PodNames::next(Nanos searches_paid_until) {
  const Nanos budget = monotonic_now() - searches_paid_until;
  const auto turn_of = [&](const Entries::value_type& each) {
    const auto& [subject, entry] = each;
    const bool is_search = std::holds_alternative<Address>(subject) && !entry.is_owned();
    const bool can_pay = !is_search || budget >= kSearchCost + (entry.retry > kSecond ? kSearchReserve : 0);
    return entry.is_asked && can_pay ? entry.due_at : INT64_MAX;
  };
  const auto first = std::ranges::min_element(entries_, {}, turn_of);
  return first != entries_.end() && turn_of(*first) != INT64_MAX ? first : entries_.end();
}

void PodNames::run(const std::stop_token& stop) {
  Nanos searches_paid_until = monotonic_now() - kSearchBurst;
  Nanos paid_until = 0;
  Nanos pause = 0;
  std::unique_lock lock(mutex_);
  while (true) {
    // One that waits for the budget is looked at again each second.
    const auto has_next = [&] { return next(searches_paid_until) != entries_.end(); };
    if (!asked_.wait_for(lock, stop, std::chrono::seconds(1), has_next) && !stop.stop_requested()) continue;
    if (stop.stop_requested()) return;
    const auto& [next_subject, entry] = *next(searches_paid_until);
    const Subject subject = next_subject;
    const Pod owner = entry.is_owned() ? entry.owners.front().pod : Pod{};
    lock.unlock();
    const PodList list = ask(subject, owner, stop);
    if (std::holds_alternative<Address>(subject) && !owner && list.error.empty())
      searches_paid_until = std::max(searches_paid_until, monotonic_now() - kSearchBurst) + kSearchCost;
    if (stop.stop_requested()) return;
    if (list.error.empty()) {
      if (std::exchange(pause, 0) != 0) log("the Kubernetes API answers again");
      on_change_();
    } else {
      ++failures_;
      if (pause == 0) log("cannot list pods: {}; going on with addresses until it works", list.error);
      pause = std::max(list.retry_after, std::clamp(2 * pause, kRequestCost, kMaxPause));
    }
    const Nanos now = monotonic_now();
    paid_until = std::max(paid_until, now - kBurst) + kRequestCost;
    // The clock's low bits keep the agents of a cluster from retrying in step.
    const Nanos wait = std::max(paid_until - now, pause + now % (pause / 4 + 1));
    lock.lock();
    error_ = list.error;
    // One that always fails must not keep the others waiting.
    if (const auto failed = entries_.find(subject); pause > 0 && failed != entries_.end())
      failed->second.due_at = now;
    asked_.wait_for(lock, stop, std::chrono::nanoseconds(wait), [] { return false; });
  }
}

PodList PodNames::ask(const Subject& subject, const Pod& owner, const std::stop_token& stop) {
  const Address* address = std::get_if<Address>(&subject);
  if (address == nullptr) {
    PodList list = api_.on_node(options_.node, stop);
    if (list.error.empty()) learn_cgroups(list);
    return list;
  }
  PodList list =
      owner ? api_.if_at_address(owner, address->text(), stop) : api_.at_address(address->text(), stop);
  if (!list.error.empty()) return list;
  std::erase_if(list.pods, [](const ListedPod& listed) { return !listed.owns_address; });
  learn(subject, list.pods.size() == 1 ? list.pods.front() : ListedPod{});
  return list;
}

void PodNames::learn(const Subject& subject, const ListedPod& listed) {
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(subject);
  if (found == entries_.end()) return;
  Entry& entry = found->second;
  const Nanos now = entry.learnt_at = monotonic_now();
  entry.is_asked = false;
  if (entry.is_owned() && entry.owners.front().pod != listed.pod) {
    entry.owners.front().gone_at = now;
    // Only the old owner of an address was asked about, so its new one is searched for next.
    entry.is_asked = !listed.pod && std::holds_alternative<Address>(subject);
    if (entry.is_asked) return;
  }
  if (!listed.pod) {
    entry.due_at = now + entry.retry;
    entry.retry = std::min(3 * entry.retry, kServerLifetime);
    return;
  }
  if (!entry.is_owned()) {
    entry.owners.insert(entry.owners.begin(), {listed.pod, listed.started_at - unix_now() + now});
    entry.owners.resize(std::min(entry.owners.size(), kMaxOwners));
  }
  entry.owners.front().listed_at = now;
  entry.retry = kSecond;
  entry.due_at = now;
}

void PodNames::learn_cgroups(const PodList& list) {
  std::map<CgroupId, Pod> asked;
  {
    const std::scoped_lock lock(mutex_);
    for (const auto& [subject, entry] : entries_) {
      if (entry.is_asked && std::holds_alternative<CgroupId>(subject)) asked[std::get<CgroupId>(subject)];
    }
  }
  walk_cgroups(options_.cgroup_root, [&](const std::string& path, CgroupId id) {
    const auto found = asked.find(id);
    if (found == asked.end()) return;
    const auto is_in_path = [&](const std::string& mark) { return path.find(mark) != std::string::npos; };
    for (const ListedPod& listed : list.pods) {
      if (std::ranges::any_of(listed.marks, is_in_path)) found->second = listed.pod;
    }
  });
  for (const auto& [id, pod] : asked) learn(id, {.pod = pod});
}

}  // namespace keyheat
