// One key that is busy enough to watch closely, and its hot findings.
#pragma once

#include "core/saturate.h"
#include "detect/evidence.h"
#include "detect/rule_counters.h"
#include "tables/key_table.h"

namespace keyheat {

// What a verdict depends on, besides the key's own counts.
struct Judging {
  Nanos now = 0;  // The end of a tick.
  double sample = 1;
  bool judges_share = true;
  bool is_last = false;  // The capture ends here.
  FindingEvents& news;
  uint64_t& changes;
};

class Tracker {
 public:
  Tracker(std::string_view name, uint64_t hash, const ServerWatch& watch, Nanos now);

  // Of what counting events.
  [[gnu::always_inline]] void prefetch_counts() const {
    accesses_.prefetch_end();
    bytes_.prefetch_end();
    prefetch(&kept_until_);
  }

  // What the key did from `since` on, while it was far from any threshold. Putting it all at `since` can only
  // understate a later window.
  void add_at_once(Nanos since, const Recent& load);
  // Call for each batch that has the key.
  void note_weight(const Batch& batch) {
    if (batch.weight > 1) [[unlikely]] {
      weight_ = batch.weight;
      weighted_at_ = batch.base;
    }
  }
  // Whether the key is near enough to a threshold for its clients and commands to be worth counting.
  bool reconsider_detail(const Recent& load, const ServerWatch& watch, double sample, bool under_rule);

  // `weight` is how many events this one stands for.
  void add(const Batch& batch, const Batch::KeyEvent& event, uint32_t weight) {
    const SlidingSum::Bucket bucket = bucket_of(batch.time(event.time));
    if (event.op != Op::kNone) accesses_.add(bucket, weight);
    if (event.miss) misses_.add(bucket, weight);
    bytes_.add(bucket,
               saturated(uint64_t{event.seconds == 1 ? event.bytes : event.bytes / event.seconds} * weight));
    if (detailed_) evidence_.add(batch, event, weight);
  }

  void keep_until(Nanos time) { kept_until_ = std::max(kept_until_, time); }
  // Returns whether the key is still worth watching.
  bool judge(const Judging& judging, const ServerWatch& watch, RuleCounters& counters);
  // Ends the findings that new rules would not have made. Returns whether the key may still be watched.
  bool apply_rules(const Judging& judging, const ServerWatch& watch);

  template <typename Visit>
  void visit_findings(Visit visit) const {
    for (const auto& episode : episodes_) {
      if (episode) visit(episode->finding);
    }
  }
  // Adds what is not kept up to date in the finding.
  Finding completed(const Finding& finding, const ServerWatch& watch) const;

  uint16_t server() const { return server_; }

 private:
  struct Episode {
    Finding finding;
    Nanos hold = 0;
    Nanos over_at = 0;
    Nanos run_since = 0;  // It has been over, with no long pause, since then.
    Nanos warned_at = 0;
    Nanos described_at = 0;
    double latency_before = 0;
    double smoothed = 0;
  };
  struct Second {
    Nanos end;
    float accesses;
    float bytes;
    float misses;
  };
  // A threshold that is reached.
  struct Crossing {
    double value;
    double threshold;
    Nanos first;
    Nanos last;
  };

  std::optional<Crossing> crossing(Reason reason, SlidingSum& sum, Nanos bucket_length, double threshold,
                                   const Judging& judging);
  std::optional<Crossing> share_crossing(const Judging& judging, const ServerWatch& watch) const;
  void update(Reason reason, const std::optional<Crossing>& crossing, const Judging& judging,
              const ServerWatch& watch);
  void raise(Episode& episode, const Crossing& crossing, const Judging& judging, const ServerWatch& watch);
  Severity severity(const Episode& episode, const Judging& judging, const ServerWatch& watch) const;
  void end(Reason reason, std::string_view cause, const Judging& judging, const ServerWatch& watch);
  void on_second(const Judging& judging);
  std::unique_ptr<Episode>& episode(Reason reason) { return episodes_[static_cast<size_t>(reason)]; }
  bool is_estimate(const Judging& judging) const { return judging.sample < weight_; }
  // Two standard deviations of a sampled sum whose parts are of size `unit`.
  double noise(double sum, double unit, const Judging& judging) const;
  bool has_findings() const {
    return std::ranges::any_of(episodes_, [](const auto& known) { return known != nullptr; });
  }

  SlidingSum accesses_;
  SlidingSum bytes_;
  SlidingSum misses_;
  bool detailed_ = false;
  uint16_t server_;
  uint32_t weight_ = 1;  // The largest among its recent accesses.
  Nanos weighted_at_ = 0;
  Nanos kept_until_ = 0;
  Evidence evidence_{32};
  std::string name_;
  uint64_t hash_;
  double usual_rate_ = 0;  // Accesses a second, as seen.
  double usual_seconds_ = 0;
  std::vector<Second> history_;
  std::array<std::unique_ptr<Episode>, kHotReasons> episodes_;
};

}  // namespace keyheat
