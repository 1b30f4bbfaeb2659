// Finds a process's own OpenSSL, and the places in it to probe.
#pragma once

#include <sys/types.h>

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/handle.h"

namespace keyheat {

struct ProbePoint {
  uint64_t offset = 0;  // In the file.
  uint8_t kind = 0;     // Of tls_point.
};

// The open file keeps its inode, and so its offsets, whatever becomes of its path.
struct ProbedFile {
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

// None unless the file defines SSL_read and SSL_write.
std::vector<ProbePoint> probe_points(int file);

class TlsLibraries {
 public:
  // Null if it has no OpenSSL with symbols, or is gone. Throws a Failure if it may not be looked at.
  std::shared_ptr<const ProbedFile> of_process(pid_t pid);

 private:
  using FileId = std::tuple<dev_t, ino_t, time_t>;

  std::shared_ptr<const ProbedFile> open(pid_t pid, const std::string& path);

  // Null for a file with nothing to probe.
  std::map<FileId, std::shared_ptr<const ProbedFile>> known_;
};

}  // namespace keyheat
