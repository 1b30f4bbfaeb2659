// What the detectors know of one server: its rules, its load and its latency.
#pragma once

#include "detect/finding.h"
#include "detect/rules.h"
#include "detect/sliding_sum.h"
#include "tables/server.h"

namespace keyheat {

// A sampled key must show in this many slices before anything is made of it.
inline constexpr size_t kMinSlices = 4;
inline constexpr Nanos kBucketLength = kSecond / SlidingSum::kWindow;

constexpr SlidingSum::Bucket bucket_of(Nanos time, Nanos length = kBucketLength) {
  return static_cast<SlidingSum::Bucket>(time / length);
}

struct ServerWatch {
  static constexpr uint64_t kMinLatencySamples = 20;

  Finding finding(Reason reason, std::string_view key, uint64_t key_hash) const {
    return {.reason = reason,
            .server = server->label(),
            .server_pod = server->pod(),
            .key = std::string(key),
            .key_hash = key_hash};
  }

  // The least accesses a second that could make a key hot, by rate or by share.
  double least_hot_rate(double sample) const {
    const Thresholds& limits = rules->thresholds;
    return std::min(limits.qps, std::max(limits.share_min_qps, limits.share * (rate + 1) / sample));
  }

  void on_second() {
    constexpr double kUsualWeight = 1.0 / 30;
    if (this_second.count < kMinLatencySamples) return;
    // The usual latency trails by a second, so that the start of an incident is not in it.
    if (latency > 0) usual_latency += (latency - usual_latency) * (usual_latency == 0 ? 1 : kUsualWeight);
    latency = std::exchange(this_second, {}).mean_seconds();
  }

  Server* server = nullptr;
  std::shared_ptr<const RuleSet> rules;
  Nanos found_at = 0;
  SlidingSum commands;
  double rate = 0;  // Commands in the last second, as seen.
  Latency this_second;
  double latency = 0;  // The mean of the last second, in seconds.
  double usual_latency = 0;
};

// By the server's index in the store.
using ServerWatches = std::vector<ServerWatch>;

// The start and the end of findings, in order.
using FindingEvents = std::vector<Finding>;

}  // namespace keyheat
