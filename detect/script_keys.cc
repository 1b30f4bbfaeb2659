// Keys are grouped by the scripts that they have in common.
#include "detect/script_keys.h"

#include <map>

namespace keyheat {
namespace {

// A script with a smaller part of a key's accesses joins it to no other key.
constexpr double kMinScriptShare = 0.2;

struct Member {
  double rate;
  Tracker* tracker;
};

// The sets of scripts that share a key, each by one of its own.
class ScriptSets {
 public:
  // Returns one of the key's scripts.
  uint64_t join(const Tracker& tracker) {
    double total = 0;
    for (const auto& [tag, accesses] : tracker.scripts()) total += accesses;
    const auto id_of = [&](uint32_t tag) { return uint64_t{tracker.server()} << 32 | tag; };
    const uint64_t first =
        id_of(std::ranges::max_element(tracker.scripts(), {}, &Tracker::Scripts::value_type::second)->first);
    for (const auto& [tag, accesses] : tracker.scripts()) {
      const uint64_t root = root_of(id_of(tag));
      const uint64_t own = root_of(first);
      if (accesses >= kMinScriptShare * total && root != own) parents_[root] = own;
    }
    return first;
  }

  uint64_t root_of(uint64_t script) const {
    for (auto up = parents_.find(script); up != parents_.end(); up = parents_.find(script))
      script = up->second;
    return script;
  }

 private:
  std::map<uint64_t, uint64_t> parents_;
};

// The rate from which a key is hot, by either reason that counts accesses.
double hot_rate(const ServerState& server) { return std::min(server.thresholds().qps, server.share_rate()); }

ScriptKeys describe(std::span<const Member> members) {
  const Tracker& busiest = *members.front().tracker;
  ScriptKeys group{.server = busiest.server(),
                   .rate = members.front().rate,
                   .baseline = busiest.baseline(),
                   .attribution = busiest.current_attribution(),
                   .is_sampled = busiest.is_sampled()};
  std::map<uint32_t, double> by_script;
  for (const auto& [rate, tracker] : members) {
    if (group.keys.size() < ScriptKeys::kMaxKeys) group.keys.push_back(tracker->name());
    for (const auto& [tag, accesses] : tracker->scripts()) by_script[tag] += accesses;
  }
  for (const auto& [tag, accesses] : by_script) group.scripts.push_back(tag);
  std::ranges::stable_sort(group.scripts, std::greater(), [&](uint32_t tag) { return by_script[tag]; });
  return group;
}

}  // namespace

std::vector<ScriptKeys> absorb_script_keys(std::span<Tracker* const> trackers, const ServerStates& servers,
                                           Nanos now) {
  ScriptSets sets;
  std::vector<std::pair<uint64_t, Tracker*>> busy;
  for (Tracker* tracker : trackers) {
    if (tracker->scripted_rate(now) >= hot_rate(servers[tracker->server()]) / 2)
      busy.emplace_back(sets.join(*tracker), tracker);
  }
  std::map<uint64_t, std::vector<Member>> groups;
  for (const auto& [script, tracker] : busy)
    groups[sets.root_of(script)].push_back({tracker->rate(Measure::kAccesses, now), tracker});

  std::vector<ScriptKeys> found;
  for (auto& [script, members] : groups) {
    std::ranges::sort(members, [](const Member& a, const Member& b) {
      return a.rate != b.rate ? a.rate > b.rate : a.tracker->name() < b.tracker->name();
    });
    // Keys that are about as busy cross a threshold about together.
    const Member& busiest = members.front();
    const ServerState& server = servers[busiest.tracker->server()];
    if (members.size() < 2 || members[1].rate < std::min(0.8 * busiest.rate, hot_rate(server))) continue;
    for (const Member& member : members) member.tracker->absorb();
    // One that is hot without the scripts has a finding of its own.
    std::erase_if(members, [&](const Member& member) {
      return member.rate - member.tracker->scripted_rate(now) >= server.thresholds().qps;
    });
    if (!members.empty()) found.push_back(describe(members));
  }
  return found;
}

}  // namespace keyheat
