// The merged tables and the detectors on them: batches and ticks in, reports and events out. It is not thread
// safe.
#pragma once

#include <map>

#include "detect/big_keys.h"
#include "detect/loads.h"
#include "detect/pattern_periods.h"
#include "detect/report.h"
#include "detect/tick.h"

namespace keyheat {

class Analysis {
 public:
  struct Options {
    bool is_live = false;  // A live report spans a minute; a file's spans all of it.
    Side side = Side::kServer;
    double sample = 1;  // Only to be reported: each batch has its own weight.
    bool keeps_timeline = false;
  };

  Analysis(const Options& options, Rules rules);

  // The result is valid until the next call.
  const Merged& merge(const Batch& batch);
  // Every worker has submitted what came before the tick's end.
  void on_tick(const Tick& tick, bool is_last = false);
  void set_rules(Rules rules);

  struct KnownServer {
    uint16_t index;
    ServerId id;
    Pod pod;
    Nanos seen_at;
    std::string label;
  };
  std::vector<KnownServer> known_servers() const;
  // Gives these servers their pods, which can change which rules apply to them.
  void set_pods(std::span<const KnownServer> servers);

  bool is_sampling() const { return sampled_at_ != 0 && now_ - sampled_at_ < kSustained; }
  FindingEvents take_events() { return log_.take_events(); }
  // Rises whenever a finding starts, ends or changes its severity.
  uint64_t changes() const { return log_.changes(); }
  Findings findings(size_t max_big = Finding::kMaxOfAKind) const;
  Report report(const Report::Request& request) const;
  std::optional<PatternPeriod> take_pattern_period() { return periods_.take_ended(); }
  PatternPeriod open_pattern_period() const { return periods_.open(now_); }
  const Aggregates& aggregates() const { return aggregates_; }

 private:
  void add_server(Server& server);
  void forget_server(const Server& server);
  void apply_rules();
  void close_buckets();

  Options options_;
  Rules rules_;
  ServerStates servers_;
  FindingLog log_;
  Aggregates aggregates_;
  RoleHints hints_;
  HotKeys hot_;
  Loads loads_;
  BigKeys big_;
  SlowCalls slow_;
  BusyTime busy_;
  Timeline timeline_;
  PatternPeriods periods_{aggregates_};
  Nanos now_ = 0;
  Nanos batch_time_ = 0;
  Nanos sampled_at_ = 0;             // When a sample last had a command.
  Nanos dropped_at_ = 0;             // When packets last were.
  std::deque<Nanos> bucket_starts_;  // Of the time buckets in the report's span.
  TimeBucket bucket_ = 0;
  Windowed<Health> health_in_span_;
};

}  // namespace keyheat
