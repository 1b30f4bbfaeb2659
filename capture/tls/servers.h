// What the tap and the TLS probes know of the same servers. Any thread may call it.
#pragma once

#include <map>
#include <mutex>

#include "bpf/tap.h"
#include "capture/segment.h"

namespace keyheat {

class TlsServers {
 public:
  // One name for a process's TLS port and its only plain one, and for all addresses of a TLS port.
  Endpoint name(const tap_route& announced, const Route& route, Nanos now);
  // Whether a server's TLS is being read. One that is new gets a moment for its process to be found.
  bool is_read(const ServerId& server, Nanos now);
  // Whether a server that is not being read has shown up since the last call.
  bool take_newcomer();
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
  struct Reading {
    pid_t pid = 0;  // 0 while it is not read.
    Nanos since = 0;
  };

  std::mutex mutex_;
  std::map<std::pair<uint64_t, uint64_t>, Process> processes_;
  std::map<uint64_t, Reading> readings_;
  bool has_newcomer_ = false;
};

}  // namespace keyheat
