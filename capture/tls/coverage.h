// Whose TLS the probes read. Processes go by the host's ids. Any thread may call it.
#pragma once

#include <sys/types.h>

#include <map>
#include <mutex>
#include <set>

#include "core/time.h"

namespace keyheat {

class TlsCoverage {
 public:
  // For TLS on a Redis port. `program` is the hash of the process's Program.
  bool is_read(pid_t pid, uint64_t program, uint64_t bytes, Nanos now);
  // The processes that have had such TLS since the last call, and are not probed.
  std::set<pid_t> take_unprobed();

  void on_probed(pid_t pid);
  // The probes have found RESP in it.
  void on_speaks(pid_t pid);
  void forget(pid_t pid);

 private:
  struct Probed {
    bool speaks = false;
    Nanos silent_since = 0;
    uint64_t silent_bytes = 0;
  };

  std::mutex mutex_;
  std::map<pid_t, Probed> probed_;
  std::set<pid_t> unprobed_;
  std::map<uint64_t, Nanos> first_seen_;  // By program.
};

}  // namespace keyheat
