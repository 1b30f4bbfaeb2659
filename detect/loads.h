// Findings about load that no one key explains: a client's storm of errors or connections, a channel's
// bandwidth, a pattern's misses, a hash tag's share, and a script with several hot keys.
#pragma once

#include "detect/hot_keys.h"

namespace keyheat {

class Loads {
 public:
  static constexpr size_t kMaxSubjects = 4096;

  Loads(ServerStates& servers, const HotKeys& hot_keys, FindingLog& log)
      : servers_(servers), hot_keys_(hot_keys), log_(log) {}

  void on_batch(const Batch& batch, const Merged& merged, Health& health);
  void evaluate(const TickContext& context, std::span<const ScriptKeys> scripts);
  void apply_rules();
  void forget_server(uint16_t server);
  // Appends the worst, and returns how many more there are.
  size_t list(std::vector<Finding>& findings) const;

 private:
  static constexpr size_t kMaxClients = 32;

  struct OpenFinding : OpenEpisode {
    Attribution attribution{kMaxClients};  // Of the whole seconds in which it was over.
    std::vector<Finding::Point> history;
    double part = 0;  // A pattern's share of misses, or a channel's fan-out.
    // At `over_since`.
    double usual_before = 0;
    double latency_before = 0;
    // Of the clients that have no large part in it.
    Latency others_this_second;
    double others_latency = 0;
    std::vector<uint64_t> culprits;
  };
  // A subject that is busy enough to follow. Its sums are weighted.
  struct Source {
    double rate(Nanos now) const { return amount.sum(step_of(now - 1)); }

    Subject subject = Subject::kClient;
    Reason reason = Reason::kErrors;
    uint16_t server = 0;
    ErrorClass error = 0;
    std::string name;  // A channel, a pattern, a script, or a key with the hash tag.
    SlidingSum amount;
    SlidingSum total;     // A pattern's reads, or a channel's bytes in.
    SlidingSum seen;      // A channel's bytes as its subscribers got them.
    uint64_t spread = 0;  // A bit for each of a tag's keys, by its hash.
    Nanos seen_at = 0;
    Nanos sampled_at = INT64_MIN / 2;
    Baseline usual;
    Baseline usual_miss_share;
    bool is_attributed = false;  // Of a pattern or a tag, where that takes a pass over the events.
    Attribution this_second{kMaxClients};
    Attribution recent{kMaxClients};
    std::vector<std::string> keys;  // A script's.
    std::optional<OpenFinding> open;
  };
  using Subjects = absl::node_hash_map<uint64_t, Source, Prehashed>;
  // A subject at one tick.
  struct Level {
    double value = 0;  // In the unit of its threshold.
    double rate = 0;   // What its baseline is of.
    double part = 0;
    bool is_over = false;
  };
  // What the hot keys of a pattern or a tag make up.
  struct KeysPart {
    double with_findings = 0;
    double busiest = 0;
  };

  // In loads.cc: adding batches up.
  Source* find(const Batch& batch, const Server& server, Subject subject, Reason reason, uint64_t name,
               bool may_add = true);
  void add_storms(const Batch& batch, const Merged& merged);
  void add_channels(const Batch& batch, const Merged& merged);
  void add_patterns(const Batch& batch, const Merged& merged);
  void add_tags(const Batch& batch, const Merged& merged);
  void attribute(const Batch& batch, bool only_misses);
  void add_latency(const Batch& batch, const Merged& merged);
  Source* add(uint64_t id, uint16_t server, Subject subject, Reason reason, Nanos now);
  static uint64_t id_of(const Server& server, Subject subject, Reason reason, uint64_t name);

  // In load_findings.cc: their life cycle.
  Source* follow_script(const ScriptKeys& script, Nanos now);
  Level level_of(Source& source, const TickContext& context);
  Level pattern_level(Source& source, Nanos now);
  Level slot_level(Source& source, const TickContext& context);
  bool is_explained_by_keys(const Source& source, double rate, double threshold, Nanos now);
  void extend(Subjects::value_type& entry, const Level& level, const TickContext& context);
  Severity severity(const Source& source, const Level& level, const TickContext& context) const;
  static void on_second(Source& source, const Level& level, Nanos now);
  void end(Subjects::value_type& entry, std::string_view cause);
  Finding finding(const Subjects::value_type& entry, bool is_live) const;
  double threshold_of(const Source& source) const {
    return servers_[source.server].thresholds().*info_of(source.reason).threshold;
  }
  template <typename Test>
  void erase_if(Test test);

  ServerStates& servers_;
  const HotKeys& hot_keys_;
  FindingLog& log_;
  Subjects subjects_;
  std::vector<size_t> subjects_by_server_ = std::vector<size_t>(Aggregates::kMaxServers);
  uint64_t refused_ = 0;                                     // Rows of subjects that there was no room for.
  absl::flat_hash_map<uint32_t, std::string> script_names_;  // By tag.
  // For the tick at hand.
  absl::flat_hash_map<const Source*, double> script_rates_;
  std::optional<absl::flat_hash_map<uint64_t, KeysPart, Prehashed>> keys_parts_;  // By subject.
  std::vector<Source*> with_findings_;
  // For the batch at hand, by its keys.
  std::vector<Source*> subject_of_row_;
  std::vector<uint64_t> tag_of_row_;
  Selection events_;
};

}  // namespace keyheat
