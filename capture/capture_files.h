// Reads capture files, given in any order, as one capture.
#pragma once

#include <functional>
#include <vector>

#include "capture/segment.h"
#include "core/failure.h"
#include "core/health.h"

namespace keyheat {

// Called now and then with the bytes read from disk, and their total (0 if unknown).
using Progress = std::function<void(uint64_t done_bytes, uint64_t total_bytes)>;

struct CaptureSummary {
  // Time between two files that is far longer than any silence inside them.
  struct Gap {
    Nanos from = 0;
    Nanos to = 0;
    std::string file_before;
    std::string file_after;
  };

  Nanos from = 0;  // Of the TCP segments.
  Nanos to = 0;
  std::vector<Gap> gaps;
  std::vector<Diagnostic> warnings;  // One for each file that could not be read to its end.
};

// "-" is standard input. Throws a Failure, before any segment is delivered, for a file that is no capture.
CaptureSummary read_capture_files(const std::vector<std::string>& paths, SegmentSink& sink, Health& health,
                                  const Progress& progress);

}  // namespace keyheat
