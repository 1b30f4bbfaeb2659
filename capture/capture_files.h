// Reads capture files, given in any order, as one capture.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "capture/segment.h"
#include "core/health.h"

namespace keyheat {

// Called now and then with the bytes read from disk, and their total (0 if unknown).
using Progress = std::function<void(uint64_t done_bytes, uint64_t total_bytes)>;

// Takes pcap and pcapng, plain or gzip; "-" is standard input. Throws a Failure, before any segment is
// delivered, for a file that is no capture. Returns a warning for each that could not be read to its end.
std::vector<std::string> read_capture_files(const std::vector<std::string>& paths, SegmentSink& sink,
                                            Health& health, const Progress& progress);

}  // namespace keyheat
