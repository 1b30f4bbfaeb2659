// Writes one agent's history, and keeps the file within its age and size. Several agents may share a file.
#pragma once

#include <map>

#include "detect/pattern_periods.h"
#include "history/format.h"
#include "ui/view_model.h"

namespace keyheat {

struct HistoryOptions {
  std::filesystem::path folder;
  double max_seconds = 7 * 86400;
  double max_bytes = 256 << 20;  // 0 keeps no history.
  std::string scope;             // What the agent watches. It tells the agents of one host apart.
};

// What is to be written next. Its names have passed the policy.
struct HistoryUpdate {
  static constexpr size_t kMaxEpisodes = 10'000;

  struct Episode {
    double first_seen;
    double last_seen;
    std::optional<double> ended_at;
    Importance importance;
    double excess;
    std::string key;
    std::string finding;
    std::string incident;
  };
  struct Minute {
    double since;
    double until;
    Importance importance;
    double peak;
    Sqlite::Blob view;
  };
  struct Patterns {
    double since;
    double seconds;
    bool is_complete;
    std::vector<PatternPeriod::Row> rows;
  };

  // Each replaces what it has of the same episode or minute. Returns false if there is no room.
  // `json` is the finding's, if that is at hand.
  bool add(const Finding& finding, const View& view, std::string json = "");
  void add(const Report& report, const View& view);
  void add(PatternPeriod period, const View& view);

  std::map<uint64_t, Episode> episodes;
  std::map<int64_t, Minute> minutes;
  std::vector<Patterns> patterns;
  size_t big_incidents = 0;
};

// Each method throws a Failure if the disk does not take it.
class HistoryWriter {
 public:
  // `run` is that of an earlier writer of this agent, or 0.
  HistoryWriter(HistoryOptions options, std::string_view key_names, int64_t run = 0);

  int64_t run() const { return run_; }
  // All of it or none. `now` is in Unix seconds.
  void write(const HistoryUpdate& update, double now);

 private:
  void forget_old(double now);
  void make_room();

  HistoryOptions options_;
  Sqlite database_;
  int64_t run_;
  std::string key_names_;
  double aged_at_ = 0;
};

}  // namespace keyheat
