// What the tap and the TLS probes know of the same servers. Any thread may call it.
#pragma once

#include <map>
#include <mutex>
#include <set>

#include "bpf/tap.h"
#include "capture/segment.h"

namespace keyheat {

class TlsServers {
 public:
  // One name for a process's TLS port and its only plain one, and for all addresses of a TLS port.
  Endpoint name(const tap_route& announced, const Route& route, Nanos now);
  // Whether the probes have found Redis there.
  bool is_known(const ServerId& server);
  void forget(pid_t pid);

 private:
  static constexpr size_t kMaxEntries = 8192;

  struct Process {
    pid_t pid = 0;
    Nanos heard_at = 0;
    // Names, by port.
    std::map<uint16_t, Endpoint> tls;
    std::map<uint16_t, Endpoint> plain;
  };

  std::mutex mutex_;
  std::map<std::pair<uint64_t, uint64_t>, Process> processes_;
  std::set<uint64_t> known_;
};

}  // namespace keyheat
