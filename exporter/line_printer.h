// Copies an event log to standard output on a thread of its own, so that a full pipe or disk stalls nothing
// else.
#pragma once

#include <poll.h>
#include <unistd.h>

#include <atomic>
#include <climits>
#include <thread>

#include "exporter/event_log.h"

namespace keyheat {

class LinePrinter {
 public:
  explicit LinePrinter(EventLog& log)
      : log_(log), reader_(log.reader()), thread_([this](const std::stop_token& stop) { run(stop); }) {}
  LinePrinter(const LinePrinter&) = delete;
  LinePrinter& operator=(const LinePrinter&) = delete;
  ~LinePrinter() { log_.close(); }

  uint64_t lost() const { return lost_; }

 private:
  void run(const std::stop_token& stop) {
    std::string line;
    for (EventLog::Next next{}; next != EventLog::Next::kClosed;) {
      next = log_.next(reader_, line, std::chrono::seconds(60));
      lost_ += std::exchange(reader_.lost, 0);
      if (next != EventLog::Next::kLine || print(line + "\n", stop)) continue;
      ++lost_;
      if (stop.stop_requested()) return;
    }
  }

  static bool print(std::string_view text, const std::stop_token& stop) {
    while (!text.empty()) {
      pollfd output{STDOUT_FILENO, POLLOUT, 0};
      if (poll(&output, 1, 200) <= 0) {
        if (stop.stop_requested()) return false;
        continue;
      }
      const ssize_t written = write(STDOUT_FILENO, text.data(), std::min<size_t>(text.size(), PIPE_BUF));
      if (written <= 0) return false;
      text.remove_prefix(static_cast<size_t>(written));
    }
    return true;
  }

  EventLog& log_;
  EventLog::Reader reader_;
  std::atomic<uint64_t> lost_ = 0;
  std::jthread thread_;
};

}  // namespace keyheat
