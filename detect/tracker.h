// One key that is busy enough to follow closely: its windowed load, and its hot findings.
#pragma once

#include <cmath>

#include "detect/key_usage.h"
#include "detect/open_episode.h"
#include "detect/rule_counters.h"
#include "detect/server_state.h"
#include "detect/tick.h"

namespace keyheat {

// What an evaluation depends on, besides the key's own counts.
struct TickContext {
  Tick tick;
  bool has_shares = true;  // The server's total load is known, so a share of it means something.
  bool is_last = false;    // The capture ends here.
  FindingLog& log;
};

// All amounts are weighted, so they estimate the whole even where only a sample is seen.
class Tracker {
 public:
  Tracker(std::string_view name, uint64_t id, const ServerState& server, const RoleHints& hints, Nanos now);

  [[gnu::always_inline]] void prefetch_counts() const {
    sums_[Measure::kAccesses].prefetch_end();
    sums_[Measure::kBytes].prefetch_end();
    prefetch(&kept_until_);
  }

  // Call once for each batch that has the key, before adding `load`. Returns whether it is then near
  // enough to a threshold for its clients and commands to be counted, which takes add_event().
  bool begin_batch(const Batch& batch, const Load& load, const ServerState& server, bool is_near_rule);
  // Adds load that came from `since` on. Putting all of it at `since` can only understate a later window.
  void add_load(Nanos since, const Load& load);
  // Adds an event that stands for `weight` of them.
  void add_event(const Batch& batch, const Batch::KeyEvent& event, double weight);

  void keep_until(Nanos time) { kept_until_ = std::max(kept_until_, time); }
  // Starts, extends and ends findings. Returns whether the key is still worth following.
  bool evaluate(const TickContext& context, const ServerState& server, RuleCounters& counters);
  // Ends the findings that new rules would not have made. Returns whether the key may still be followed.
  bool apply_rules(FindingLog& log, const ServerState& server);
  void end_all(std::string_view cause, FindingLog& log, const ServerState& server);

  // Calls `visit` with the episode of each finding that lasts.
  template <typename Visit>
  void visit_episodes(Visit visit) const {
    for (const auto& open : open_) {
      if (open) visit(open->episode);
    }
  }
  Finding finding(Reason reason, const ServerState& server, bool is_live) const;

  // For the scripts that declare several keys. Each has its tag and its recent accesses of this one.
  using Scripts = absl::InlinedVector<std::pair<uint32_t, double>, 2>;
  const Scripts& scripts() const { return scripts_; }
  double scripted_rate(Nanos now) const { return scripted_.sum(step_of(now - 1)); }
  // Until the next evaluation, a script's finding stands for the accesses that come through scripts.
  void absorb() { is_absorbed_ = true; }

  double rate(Measure measure, Nanos now) const { return sums_[measure].sum(step_of(now - 1)); }
  bool is_over(Reason reason, Nanos now) const {
    const auto& open = open_[static_cast<size_t>(reason)];
    return open && now - open->over_until <= kSecond;
  }
  bool is_sampled() const { return weight_ > 1; }
  const Baseline& baseline() const { return baseline_; }
  // Of the last second or two.
  Attribution current_attribution() const;
  uint16_t server() const { return server_; }
  const std::string& name() const { return name_; }

 private:
  static constexpr size_t kMaxClients = 32;

  struct OpenFinding : OpenEpisode {
    std::string rule;
    Nanos hold = 0;
    double latency_before = 0;  // The server's baseline at `over_since`.
    double smoothed_value = 0;
    std::optional<Wait> waits_for;
    Attribution attribution{kMaxClients};  // Of the whole seconds in which it was over.
  };
  struct Second {
    Nanos end;
    PerMeasure<float> load;
  };
  // The windows that reached a threshold since the last tick: their peak, and the ends of the first and last.
  struct Crossing {
    double value;
    double threshold;
    Nanos first;
    Nanos last;
  };

  std::optional<Crossing> window_crossing(const ReasonInfo& reason, SlidingSum& sum, Nanos step_length,
                                          double threshold, Nanos now);
  std::optional<Crossing> share_crossing(const TickContext& context, const ServerState& server) const;
  void extend(OpenFinding& open, const Crossing& crossing, const TickContext& context,
              const ServerState& server);
  Severity severity(const OpenFinding& open, const TickContext& context, const ServerState& server) const;
  void end(Reason reason, std::string_view cause, FindingLog& log, const ServerState& server);
  void on_second(Nanos now);

  std::unique_ptr<OpenFinding>& open(Reason reason) { return open_[static_cast<size_t>(reason)]; }
  bool has_findings() const {
    return std::ranges::any_of(open_, [](const auto& each) { return each != nullptr; });
  }
  void add_script(uint32_t tag, SlidingSum::Step step, double accesses);
  bool is_hot_only_by_script(Reason reason, const ServerState& server, Nanos now) const;
  // Two standard deviations of a sampled sum whose events are of size `unit`.
  double sampling_error(double sum, double unit) const { return 2 * std::sqrt(sum * unit * (weight_ - 1)); }

  PerMeasure<SlidingSum> sums_;
  bool is_attributed_ = false;
  bool is_absorbed_ = false;
  uint16_t server_;
  double weight_ = 1;  // Of its latest sampled batch, for a while after it.
  Nanos weighted_at_ = 0;
  Nanos kept_until_ = 0;
  Attribution this_second_{kMaxClients};
  Attribution recent_{kMaxClients};  // Of the seconds before, fading quickly.
  Nanos second_start_ = 0;
  std::string name_;
  uint64_t id_;
  Baseline baseline_;  // Of its accesses a second.
  const RoleHints& hints_;
  KeyUsage usage_;
  SlidingSum scripted_;  // Its accesses by scripts that declare several keys,
  Scripts scripts_;      // and those scripts.
  std::vector<Second> history_;
  std::array<std::unique_ptr<OpenFinding>, kHotReasons.size()> open_;
};

inline void Tracker::add_load(Nanos since, const Load& load) {
  const SlidingSum::Step step = step_of(since);
#pragma GCC unroll 8
  for (const MeasureInfo& measure : kMeasures) {
    if (load[measure] > 0) sums_[measure].add(step, load[measure]);
  }
}

}  // namespace keyheat
