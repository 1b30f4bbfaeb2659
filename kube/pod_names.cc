// A server on this node is known by its cgroup, since pods share addresses such as 127.0.0.1. All else is
// known by its address, which passes to other pods and so is asked for again.
#include "kube/pod_names.h"

#include <algorithm>

#include "capture/cgroup.h"
#include "core/log.h"

namespace keyheat {
namespace {

constexpr Nanos kClientLifetime = 60 * kSecond;
constexpr Nanos kServerLifetime = 600 * kSecond;
constexpr Nanos kRequestCost = kSecond;
constexpr Nanos kBurst = 10 * kRequestCost;
constexpr Nanos kLongestPause = 60 * kSecond;

}  // namespace

PodNames::PodNames(Options options, std::function<void()> on_change)
    : options_(std::move(options)),
      api_(options_.account),
      on_change_(std::move(on_change)),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

Pod PodNames::server(const ServerId& id) {
  if (id.cgroup != 0 && !options_.cgroup_root.empty()) return want(id.cgroup, kServerLifetime);
  return id.endpoint.address.is_loopback() ? Pod{} : want(id.endpoint.address, kServerLifetime);
}

Pod PodNames::client(const Address& address) { return want(address, kClientLifetime); }

Pod PodNames::client_if_known(const Address& address) {
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(address);
  const bool is_fresh =
      found != entries_.end() && monotonic_now() - found->second.learnt_at < kClientLifetime;
  return is_fresh ? found->second.pod : Pod{};
}

Pod PodNames::want(const Subject& subject, Nanos lifetime) {
  const Nanos now = monotonic_now();
  const std::scoped_lock lock(mutex_);
  if (entries_.size() >= kMostEntries && !entries_.contains(subject)) {
    std::erase_if(entries_,
                  [&](const auto& entry) { return now - entry.second.wanted_at > kClientLifetime; });
    if (entries_.size() >= kMostEntries) return {};
  }
  Entry& entry = entries_[subject];
  // After a pause, the address may be another pod's.
  if (std::holds_alternative<Address>(subject) &&
      now - std::max(entry.wanted_at, entry.learnt_at) > 2 * lifetime)
    entry = {};
  entry.wanted_at = now;
  entry.lifetime = lifetime;
  if (now >= entry.due_at && !std::exchange(entry.is_asked, true)) asked_.notify_one();
  return entry.pod;
}

void PodNames::run(const std::stop_token& stop) {
  Nanos paid_until = 0;
  Nanos pause = 0;
  std::unique_lock lock(mutex_);
  while (true) {
    // Those that were never asked for come first, and servers among them.
    const auto next = [&] {
      return std::ranges::min_element(entries_, {}, [](const auto& entry) {
        return entry.second.is_asked ? entry.second.due_at : INT64_MAX;
      });
    };
    asked_.wait(lock, stop, [&] { return !entries_.empty() && next()->second.is_asked; });
    if (stop.stop_requested()) return;
    const Subject subject = next()->first;
    lock.unlock();
    const PodList list = ask(subject, stop);
    if (stop.stop_requested()) return;
    if (list.error.empty()) {
      if (std::exchange(pause, 0) != 0) log("the Kubernetes API answers again");
      on_change_();
    } else {
      ++failures_;
      if (pause == 0) log("cannot list pods: {}; going on with addresses until it works", list.error);
      pause = std::max(list.retry_after, std::clamp(2 * pause, kRequestCost, kLongestPause));
    }
    const Nanos now = monotonic_now();
    paid_until = std::max(paid_until, now - kBurst) + kRequestCost;
    // The clock's low bits keep the agents of a cluster from retrying in step.
    const Nanos wait = std::max(paid_until - now, pause + now % (pause / 4 + 1));
    lock.lock();
    asked_.wait_for(lock, stop, std::chrono::nanoseconds(wait), [] { return false; });
  }
}

PodList PodNames::ask(const Subject& subject, const std::stop_token& stop) {
  const Address* address = std::get_if<Address>(&subject);
  PodList list =
      address != nullptr ? api_.at_address(address->text(), stop) : api_.on_node(options_.node, stop);
  if (!list.error.empty()) return list;
  if (address == nullptr) {
    learn_cgroups(list);
  } else {
    std::erase_if(list.pods, [](const ListedPod& listed) { return !listed.owns_address; });
    learn(subject, list.pods.size() == 1 ? list.pods.front().pod : Pod{});
  }
  return list;
}

void PodNames::learn(const Subject& subject, const Pod& pod) {
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(subject);
  if (found == entries_.end()) return;
  Entry& entry = found->second;
  entry.pod = pod;
  entry.is_asked = false;
  entry.learnt_at = monotonic_now();
  // A new pod's status takes a moment to reach the API.
  entry.due_at = entry.learnt_at + (pod ? entry.lifetime : entry.retry);
  entry.retry = std::min(3 * entry.retry, entry.lifetime);
  if (pod && std::holds_alternative<CgroupId>(subject)) entry.due_at = INT64_MAX;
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
  for (const auto& [id, pod] : asked) learn(id, pod);
}

}  // namespace keyheat
