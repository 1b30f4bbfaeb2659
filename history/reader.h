// Reads history, whether or not an agent is writing it. Times are Unix seconds.
#pragma once

#include "history/writer.h"

namespace keyheat {

// Each method throws a Failure if the file cannot be read.
class HistoryReader {
 public:
  static constexpr size_t kMaxFindings = 10'000;

  struct Range {
    double since = 0;
    double until = 0;
    std::vector<std::string> keys;  // If there are any, only the episodes of these names.
  };

  // Where several agents have written, the one with this `scope` comes first.
  explicit HistoryReader(const std::filesystem::path& folder, std::string scope = "");

  // An object with the most important `findings`, oldest first.
  std::string findings_json(const Range& range) const;
  // The minute that has `time`, and its findings.
  ui::ViewModel view_at(double time) const;
  // The findings of a range, and its leading keys over time.
  ui::ViewModel view_of(const Range& range) const;
  // The sums of all that this scope has stored.
  HistoryUpdate::Patterns patterns() const;

 private:
  // Its columns are the finding, the incident, whether its agent stopped before it ended, its importance, its
  // excess and its `ended_by`.
  Sqlite::Rows episodes(const Range& range, size_t limit, size_t& omitted) const;
  void add_findings(ui::ViewModel& model, const Range& range) const;
  ui::ViewModel minute(int64_t row) const;

  Sqlite database_;
  std::string scope_;
};

// A view model with nothing in it.
ui::ViewModel empty_history(double since, double until);

}  // namespace keyheat
