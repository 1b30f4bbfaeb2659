// A live capture inside a command other than `run`.
#pragma once

#include "agent/capture_threads.h"
#include "agent/questions.h"

namespace keyheat {

// The value of --duration. Throws a UsageError if it is bad.
Nanos watch_duration();

class OwnCapture {
 public:
  OwnCapture(SourceOptions options, std::unique_ptr<Source> source, const Rules& rules,
             const NamePolicy& secret = {});

  // Returns once that much traffic has been evaluated.
  void watch_for(Nanos duration);
  // Throws a Failure if capture has broken.
  std::shared_ptr<const Report> report(const Report::Request& request);
  Json ask(const Json& question);

 private:
  void throw_if_broken();

  SourceOptions options_;
  std::unique_ptr<Source> source_;
  Hub hub_;
  Snapshots snapshots_;
  View view_;
  Questions questions_{hub_, snapshots_, view_};
  std::mutex failure_mutex_;
  std::string failure_;
  CaptureThreads threads_;
};

}  // namespace keyheat
