// Keeps the agent's history from a thread of its own, so that no state of the disk can reach capture.
#pragma once

#include "agent/snapshots.h"
#include "exporter/json.h"
#include "history/writer.h"

namespace keyheat {

// Any thread may use it.
class HistoryKeeper {
 public:
  HistoryKeeper(HistoryOptions options, Hub& hub, Snapshots& snapshots, const View& view);

  // Starts the thread, once all that a report needs exists.
  void start();
  // Writes what is left. Returns false if the disk does not take it in time, and then the thread still runs.
  bool stop();

  // `json` is the finding's.
  void on_event(Finding finding, std::string json);
  void annotate(Report& report);

  // These throw a Failure if history cannot be read.
  ui::ViewModel view_at(double time);
  // Each pattern's reads and writes over all of history, and up to now.
  Json patterns();

 private:
  void run(const std::stop_token& stop);
  void collect(bool is_last);
  void write();
  std::unique_lock<std::timed_mutex> turn_to_read();

  const HistoryOptions options_;
  Hub& hub_;
  Snapshots& snapshots_;
  const View& view_;
  std::timed_mutex reading_mutex_;

  std::mutex mutex_;  // For these five.
  std::condition_variable_any changed_;
  std::vector<std::pair<Finding, std::string>> events_;
  std::string failure_;  // Of the latest write.
  std::string damage_;   // What became of a damaged file.
  bool has_ended_ = false;
  std::atomic<Nanos> writing_since_ = 0;
  std::atomic<uint64_t> lost_ = 0;  // Episodes that there was no room to hold.

  // Only the thread uses these.
  HistoryUpdate update_;
  std::optional<HistoryWriter> writer_;
  int64_t run_ = 0;
  uint64_t packets_ = 0;  // At the latest report.
  Nanos reported_at_ = 0;

  std::jthread thread_;
};

}  // namespace keyheat
