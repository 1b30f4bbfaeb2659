// What the detectors know of one server: its rules, its load and its latency.
#pragma once

#include "detect/finding.h"
#include "detect/rules.h"
#include "detect/sliding_sum.h"
#include "tables/server.h"

namespace keyheat {

struct ServerState {
  // Over the last kSlowWindow.
  struct Waits {
    Nanos waiting = 0;          // What calls spent waiting for slow ones, and for the server's stalls.
    Latency slow_calls;         // The slow calls' own latency.
    std::optional<Wait> worst;  // Unless little of the latency is spent so.
  };

  Finding finding(const Episode& episode, Subject subject, std::string_view name, uint64_t id) const {
    Finding made{episode, subject, server->label(), server->pod(), std::string(name), id};
    if (subject != Subject::kKey) return made;
    made.pattern = server->patterns().pattern_of(name);
    if (const Rule* rule = rules->rule_for(name)) made.own_advice = rule->advice;
    return made;
  }

  const Thresholds& thresholds() const { return rules->thresholds; }
  // The fewest accesses a second that make a key hot by its share. The 1 keeps `off`, which is infinity, from
  // being multiplied by 0.
  double share_rate() const {
    return std::max(thresholds().share_min_qps, thresholds().share * (command_rate + 1));
  }

  // Over about the last kSlowWindow, of the calls that are not slow.
  Latency others_latency() const {
    Latency all = this_second;
    for (const Latency& second : last_seconds) all += second;
    return {std::max(all.sum - waits.slow_calls.sum, waits.waiting),
            all.count - std::min(all.count, waits.slow_calls.count)};
  }
  double waiting_share() const { return to_seconds(waits.waiting) / to_seconds(others_latency().sum + 1); }

  void add(const Latency& measured) {
    pending_latency += measured;
    this_second += measured;
  }

  void on_second() {
    constexpr double kMinTrafficRate = 10;  // More than health checks.
    traffic_seconds += command_rate >= kMinTrafficRate ? 1 : 0;
    std::shift_right(last_seconds.begin(), last_seconds.end(), 1);
    last_seconds.front() = std::exchange(this_second, {});
    constexpr uint64_t kMinLatencySamples = 20;
    constexpr double kBaselineSeconds = 30;
    if (pending_latency.count < kMinLatencySamples) return;
    // The baseline trails by a second, so that the start of an incident is not in it.
    if (latency > 0)
      baseline_latency += (latency - baseline_latency) / (baseline_latency == 0 ? 1 : kBaselineSeconds);
    latency = std::exchange(pending_latency, {}).mean_seconds();
  }

  Server* server = nullptr;  // Null at an index that is not in use.
  std::shared_ptr<const RuleSet> rules;
  Nanos found_at = 0;
  double traffic_seconds = 0;  // In which it had any real load.
  SlidingSum commands;
  double command_rate = 0;  // In the second before the latest tick.
  SlidingSum accesses;      // Counted only while some keys have hash tags.
  double access_rate = 0;
  SlidingSum bytes;
  double byte_rate = 0;
  Waits waits;
  Latency this_second;
  std::array<Latency, kSlowWindow / kSecond> last_seconds{};
  Latency pending_latency;
  double latency = 0;  // The mean of the last second that had enough samples, in seconds.
  double baseline_latency = 0;
};

// By Server::index().
using ServerStates = std::vector<ServerState>;

}  // namespace keyheat
