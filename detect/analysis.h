// The merged tables and the detectors on them: batches and ticks in, reports and news out. It is not thread
// safe.
#pragma once

#include <map>

#include "detect/big_keys.h"
#include "detect/hot_keys.h"
#include "detect/report.h"
#include "detect/tick.h"

namespace keyheat {

class Analysis {
 public:
  static constexpr size_t kMaxEnded = 100;

  struct Options {
    bool is_live = false;  // A live report spans a minute; a file's spans all of it.
    Side side = Side::kServer;
    double sample = 1;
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
  };
  std::vector<KnownServer> known_servers() const;
  // Gives these servers their pods, which can change which rules apply to them.
  void set_pods(std::span<const KnownServer> servers);

  FindingEvents take_events() { return std::exchange(news_, {}); }
  // Rises whenever a finding starts, ends or changes its severity.
  uint64_t changes() const { return changes_; }
  Findings findings() const;
  Report report(const Report::Request& request) const;
  const Aggregates& aggregates() const { return aggregates_; }

 private:
  void watch(Server& server);
  void apply_rules();
  Judging judging(bool is_last);
  void archive_news();
  void remember_cooled(const Finding& finding);

  Options options_;
  Rules rules_;
  ServerWatches watches_;
  FindingEvents fresh_;
  FindingEvents news_;
  uint64_t changes_ = 0;
  Aggregates aggregates_;
  HotKeys hot_;
  BigKeys big_;
  Timeline timeline_;
  std::deque<Finding> ended_;
  std::map<std::pair<uint64_t, Reason>, Finding> cooled_;
  size_t cooled_omitted_ = 0;
  Nanos now_ = 0;
  Nanos merging_at_ = 0;
  Nanos lost_at_ = 0;
  std::deque<Nanos> slice_starts_;
  Slice slice_ = 0;
  Windowed<Health> health_in_span_;
};

}  // namespace keyheat
