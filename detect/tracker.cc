// The verdicts on one key: when a finding starts, how severe it is, and when it ends.
#include "detect/tracker.h"

#include <cmath>

namespace keyheat {
namespace {

constexpr Nanos kSustained = 10 * kSecond;
constexpr Nanos kLongPause = 2 * kSecond;
constexpr Nanos kShareWarmUp =
    300 * kMillisecond;  // Until then, some of the server's connections may be on trial.
constexpr double kUsualMemorySeconds = 600;
constexpr double kMinUsualSeconds = 3;
constexpr size_t kHistorySeconds = 60;

double threshold_of(Reason reason, const RuleSet& rules, const Rule* rule) {
  const Thresholds& limits = rules.thresholds;
  const std::array all{limits.qps, limits.share, limits.bytes_per_second, limits.misses_per_second,
                       rule != nullptr ? rule->count : INFINITY};
  return all[static_cast<size_t>(reason)];
}

}  // namespace

Tracker::Tracker(std::string_view name, uint64_t hash, const ServerWatch& watch, Nanos now)
    : server_(watch.server->index()), name_(name), hash_(hash) {
  // For as long as its server has been watched, the key was too quiet to track.
  const double quiet_seconds = to_seconds(now - watch.found_at);
  if (quiet_seconds >= kMinUsualSeconds) usual_seconds_ = std::min(quiet_seconds, kUsualMemorySeconds);
}

void Tracker::add_at_once(Nanos since, const Recent& load) {
  const auto add = [&](SlidingSum& sum, uint32_t amount) {
    if (amount > 0) sum.add(bucket_of(since), amount);
  };
  add(accesses_, load.accesses);
  add(misses_, load.misses);
  add(bytes_, load.bytes);
}

bool Tracker::reconsider_detail(const Recent& load, const ServerWatch& watch, double sample,
                                bool under_rule) {
  const Thresholds& limits = watch.rules->thresholds;
  const auto nears = [&](const SlidingSum& sum, uint64_t more, double threshold) {
    return static_cast<double>(sum.total() + more) >= threshold * sample / 2;
  };
  return detailed_ = under_rule || nears(accesses_, load.accesses, watch.least_hot_rate(sample)) ||
                     nears(bytes_, load.bytes, limits.bytes_per_second) ||
                     nears(misses_, load.misses, limits.misses_per_second);
}

bool Tracker::judge(const Judging& judging, const ServerWatch& watch, RuleCounters& counters) {
  const Thresholds& limits = watch.rules->thresholds;
  const auto judge_sum = [&](Reason reason, SlidingSum& sum, Nanos bucket_length, double threshold) {
    update(reason, crossing(reason, sum, bucket_length, threshold, judging), judging, watch);
  };
  judge_sum(Reason::kQps, accesses_, kBucketLength, limits.qps);
  update(Reason::kShare, share_crossing(judging, watch), judging, watch);
  judge_sum(Reason::kBandwidth, bytes_, kBucketLength, limits.bytes_per_second);
  judge_sum(Reason::kMisses, misses_, kBucketLength, limits.misses_per_second);
  const Rule* rule = watch.rules->rule_for(name_);
  if (RuleCounters::Counter* counter = rule != nullptr ? counters.find(hash_) : nullptr) {
    judge_sum(Reason::kRule, counter->sum, counter->bucket_length, rule->count);
  } else {
    update(Reason::kRule, std::nullopt, judging, watch);
  }
  if (judging.now % kSecond == 0) on_second(judging);
  return judging.now < kept_until_ || has_findings();
}

double Tracker::noise(double sum, double unit, const Judging& judging) const {
  return 2 * std::sqrt(sum * unit * (weight_ - judging.sample));
}

std::optional<Tracker::Crossing> Tracker::crossing(Reason reason, SlidingSum& sum, Nanos bucket_length,
                                                   double threshold, const Judging& judging) {
  const SlidingSum::Bucket current = bucket_of(judging.now - 1, bucket_length);
  double needed = threshold * judging.sample;
  if (is_estimate(judging)) {
    const double unit = reason == Reason::kBandwidth
                            ? static_cast<double>(bytes_.total()) / static_cast<double>(accesses_.total() + 1)
                            : 1;
    needed += noise(needed, unit, judging);
  }
  const std::optional<SlidingSum::Peak> peak = sum.take_peak(needed);
  if (!peak) {
    // It stays over for as long as the window does.
    if (episode(reason) && static_cast<double>(sum.sum(current)) >= needed)
      episode(reason)->over_at = judging.now;
    return std::nullopt;
  }
  const auto buckets_per_tick = static_cast<uint32_t>(std::max<Nanos>(kTick / bucket_length, 1));
  const size_t least_slices = std::min<size_t>(kMinSlices, SlidingSum::kWindow / buckets_per_tick);
  if (is_estimate(judging) && sum.busy_runs(current, buckets_per_tick) < least_slices) return std::nullopt;
  const auto time_of = [&](SlidingSum::Bucket bucket) {
    const Nanos end =
        ((judging.now - 1) / bucket_length + SlidingSum::distance(current, bucket) + 1) * bucket_length;
    return std::min(end, judging.now);
  };
  return Crossing{static_cast<double>(peak->sum) / judging.sample, threshold, time_of(peak->first),
                  time_of(peak->last)};
}

std::optional<Tracker::Crossing> Tracker::share_crossing(const Judging& judging,
                                                         const ServerWatch& watch) const {
  const Thresholds& limits = watch.rules->thresholds;
  const double least = limits.share_min_qps * judging.sample;
  if (!judging.judges_share || static_cast<double>(accesses_.total()) < least) return std::nullopt;
  if (judging.now - watch.found_at < kShareWarmUp && !judging.is_last) return std::nullopt;
  const SlidingSum::Bucket current = bucket_of(judging.now - 1);
  const auto accesses = static_cast<double>(accesses_.sum(current));
  const double share = accesses / std::max(static_cast<double>(watch.commands.sum(current)), accesses);
  const double doubt = noise(accesses, 1, judging);
  if (accesses - doubt < least || share * (1 - doubt / accesses) < limits.share) return std::nullopt;
  if (is_estimate(judging) && accesses_.busy_runs(current, kTick / kBucketLength) < kMinSlices)
    return std::nullopt;
  return Crossing{share, limits.share, judging.now, judging.now};
}

void Tracker::update(Reason reason, const std::optional<Crossing>& crossing, const Judging& judging,
                     const ServerWatch& watch) {
  std::unique_ptr<Episode>& current = episode(reason);
  if (crossing) {
    const bool starts = !current;
    if (starts) {
      current = std::make_unique<Episode>(Episode{watch.finding(reason, name_, hash_)});
      current->finding.first_seen = crossing->first;
    }
    raise(*current, *crossing, judging, watch);
    if (starts) {
      judging.news.push_back(completed(current->finding, watch));
      ++judging.changes;
    }
    return;
  }
  if (!current) return;
  // The evidence is taken once more as the cause stops, and is then left as it was.
  if (current->described_at < current->finding.last_seen) {
    evidence_.describe(current->finding);
    current->described_at = judging.now;
  }
  if (judging.now - current->over_at > current->hold) end(reason, "cooled", judging, watch);
}

void Tracker::raise(Episode& episode, const Crossing& crossing, const Judging& judging,
                    const ServerWatch& watch) {
  Finding& finding = episode.finding;
  const Rule* rule = finding.reason == Reason::kRule ? watch.rules->rule_for(name_) : nullptr;
  if (rule != nullptr) finding.rule = rule->name;
  episode.hold =
      rule != nullptr ? rule->hold.value_or(watch.rules->thresholds.hold) : watch.rules->thresholds.hold;
  if (episode.run_since == 0 || crossing.first - episode.over_at > kLongPause) {
    episode.run_since = crossing.first;
    episode.latency_before = watch.usual_latency;
  }
  episode.over_at = std::max(episode.over_at, crossing.last);
  // The peak of a noisy estimate would overstate it.
  const double weight = is_estimate(judging) && judging.now - episode.run_since > kSecond ? 0.1 : 1;
  episode.smoothed += (crossing.value - episode.smoothed) * weight;
  const bool settles = is_estimate(judging) && judging.now - finding.first_seen <= 2 * kSecond;
  finding.value = std::max(settles ? 0 : finding.value, episode.smoothed);
  finding.threshold = crossing.threshold;
  finding.estimated = finding.estimated || is_estimate(judging);
  finding.last_seen = std::max(finding.last_seen, crossing.last);
  if (judging.now - episode.described_at >= kSecond || episode.described_at == 0 || judging.is_last) {
    evidence_.describe(finding);
    episode.described_at = judging.now;
  }
  const Severity now = severity(episode, judging, watch);
  if (now >= finding.severity) episode.warned_at = judging.now;
  if (now > finding.severity || judging.now - episode.warned_at > episode.hold) {
    finding.severity = now;
    ++judging.changes;
  }
}

Severity Tracker::severity(const Episode& episode, const Judging& judging, const ServerWatch& watch) const {
  const Reason reason = episode.finding.reason;
  if (reason == Reason::kShare ||
      (reason != Reason::kRule && episode.over_at - episode.run_since < kSustained))
    return Severity::kInfo;
  if (reason == Reason::kQps) {
    const SlidingSum::Bucket current = bucket_of(judging.now - 1);
    const auto rate = static_cast<double>(accesses_.sum(current));
    if (rate < static_cast<double>(watch.commands.sum(current)) / 10 && rate < 3 * usual_rate_)
      return Severity::kInfo;
  }
  constexpr double kMinRiseSeconds = 0.001;
  const double before = episode.latency_before;
  const bool slowed = before > 0 && watch.latency >= std::max(2 * before, before + kMinRiseSeconds);
  return slowed ? Severity::kCritical : Severity::kWarning;
}

void Tracker::end(Reason reason, std::string_view cause, const Judging& judging, const ServerWatch& watch) {
  const std::unique_ptr<Episode> ended = std::move(episode(reason));
  ended->finding.ended_by = cause;
  judging.news.push_back(completed(ended->finding, watch));
  ++judging.changes;
}

bool Tracker::apply_rules(const Judging& judging, const ServerWatch& watch) {
  const Rule* rule = watch.rules->rule_for(name_);
  const bool ignored = watch.rules->ignores(name_);
  for (const auto& known : episodes_) {
    if (!known) continue;
    Finding& finding = known->finding;
    const double threshold = threshold_of(finding.reason, *watch.rules, rule);
    if (ignored || finding.value < threshold) {
      end(finding.reason, "rules", judging, watch);
    } else {
      finding.threshold = threshold;
    }
  }
  return !ignored;
}

void Tracker::on_second(const Judging& judging) {
  const SlidingSum::Bucket current = bucket_of(judging.now - 1);
  const auto rate = static_cast<double>(accesses_.sum(current));
  const bool is_over = std::ranges::any_of(
      episodes_, [&](const auto& known) { return known && judging.now - known->over_at < kSecond; });
  // A burst becomes usual only slowly, unless the key has been no other way.
  const bool bursts = is_over && usual_seconds_ >= kMinUsualSeconds && rate >= 3 * usual_rate_;
  usual_seconds_ = bursts ? kUsualMemorySeconds : std::min(usual_seconds_ + 1, kUsualMemorySeconds);
  usual_rate_ += (rate - usual_rate_) / usual_seconds_;
  if (judging.now - weighted_at_ > kSustained) weight_ = 1;
  evidence_.fade(is_over ? 0.97 : 0.25);
  if (detailed_ || has_findings()) {
    const auto scaled = [&](const SlidingSum& sum) {
      return static_cast<float>(static_cast<double>(sum.sum(current)) / judging.sample);
    };
    // The quiet of a long hold must not push the incident out.
    const bool repeats_quiet = rate == 0 && !history_.empty() && history_.back().accesses == 0;
    if (!repeats_quiet) history_.push_back({judging.now, scaled(accesses_), scaled(bytes_), scaled(misses_)});
    if (history_.size() > kHistorySeconds) history_.erase(history_.begin());
  }
  for (SlidingSum* sum : {&accesses_, &bytes_, &misses_}) sum->forget_old(current);
}

Finding Tracker::completed(const Finding& finding, const ServerWatch& watch) const {
  Finding whole = finding;
  whole.server_pod = watch.server->pod();
  whole.pattern = watch.server->patterns().pattern_of(name_);
  for (const Second& second : history_) {
    const float count = finding.reason == Reason::kMisses ? second.misses : second.accesses;
    whole.history.push_back({second.end, finding.reason == Reason::kBandwidth ? second.bytes : count});
  }
  if (whole.history.empty() && finding.reason != Reason::kShare)
    whole.history.push_back({finding.last_seen, finding.value});
  return whole;
}

}  // namespace keyheat
