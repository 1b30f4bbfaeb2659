// A live capture inside a command other than `run`.
#pragma once

#include "agent/capture_threads.h"
#include "agent/history.h"

namespace keyheat {

// The value of --duration. Throws a UsageError if it is bad.
Nanos watch_duration();

class OwnCapture {
 public:
  OwnCapture(SourceOptions options, std::unique_ptr<Source> source, const Rules& rules);

  // Returns once that much traffic has been judged.
  void watch_for(Nanos duration);
  // These throw a Failure if capture has broken.
  Report report(size_t top);
  std::string board(const View& view);

 private:
  void throw_if_broken();

  SourceOptions options_;
  std::unique_ptr<Source> source_;
  Hub hub_;
  History history_;
  std::mutex failure_mutex_;
  std::string failure_;
  CaptureThreads threads_;
};

}  // namespace keyheat
