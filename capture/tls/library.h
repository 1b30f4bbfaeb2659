// Finds a process's own TLS library, and the places in it to probe.
#pragma once

#include <sys/types.h>

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "capture/tls/probe_point.h"
#include "core/handle.h"

namespace keyheat {

// The open file keeps its inode, and so its offsets, whatever becomes of its path.
struct ProbedFile {
  bool is_go() const;

  Descriptor file;
  std::vector<ProbePoint> points;
};

// A file's code in a process.
struct Mapping {
  uint64_t start = 0;
  uint64_t end = 0;
  uint64_t offset = 0;
  std::string path;
};

std::vector<Mapping> code_mappings(pid_t pid);

// The places to probe in an open program or library; none if it is not recognised.
std::vector<ProbePoint> probe_points(int file);

class TlsLibraries {
 public:
  // Null if it has no library that is recognised, or is gone. Throws a Failure if it may not be looked at.
  std::shared_ptr<const ProbedFile> of_process(pid_t pid);

 private:
  using FileId = std::tuple<dev_t, ino_t, time_t>;
  struct Known {
    std::vector<ProbePoint> points;
    // An open file would keep the image of a container that is gone from being freed.
    std::weak_ptr<const ProbedFile> opened;
  };

  std::shared_ptr<const ProbedFile> open(pid_t pid, const std::string& path);

  std::map<FileId, Known> known_;
};

}  // namespace keyheat
