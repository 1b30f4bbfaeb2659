// Finds the processes in scope that speak RESP over TLS, from a thread of its own, and has them
// probed.
#pragma once

#include <bitset>

#include "capture/tls/coverage.h"
#include "capture/tls/sampler.h"
#include "capture/tls/servers.h"
#include "core/failure.h"

namespace keyheat {

class TlsProcesses {
 public:
  struct Options {
    std::string cgroup;
    Side side = Side::kServer;
    Nanos window = 0;
  };

  // Servers that run now are probed when this returns. Of the caller's capabilities, the thread keeps those
  // that let it look into other processes.
  TlsProcesses(Options options, Uprobes& uprobes, TlsServers& servers, TlsCoverage& coverage, __u64& missed);

  void add_warnings(std::vector<Diagnostic>& warnings) const;

 private:
  struct Process {
    std::pair<dev_t, ino_t> program;
    Nanos due_at = 0;
    Nanos pause = 0;
    Uprobes::Target target;  // It has a slot while it has a library.
    Descriptor detection;
    Nanos detection_until = 0;
    std::unique_ptr<TlsSampler> sampler;
    bool uses_redis_port = false;
    pid_t speaker = 0;  // The host's id for it, once it has spoken RESP.
    Diagnostic problem;
  };

  void run(const std::stop_token& stop);
  void list_processes();
  // Returns whether a detection is running that will end by itself.
  bool step(Nanos now);
  void start(pid_t pid, Process& process, Nanos now);
  void evaluate(Process& process, Nanos now);
  void start_sampling(Process& process);
  void end_detection(Process& process);
  void release(Process& process);

  Options options_;
  Uprobes& uprobes_;
  TlsServers& servers_;
  TlsCoverage& coverage_;
  __u64& missed_;
  TlsLibraries libraries_;
  std::map<pid_t, Process> processes_;
  std::bitset<TLS_SLOTS> taken_;
  size_t detections_ = 0;
  bool sees_all_ = true;
  mutable std::mutex mutex_;
  std::vector<Diagnostic> warnings_;
  std::jthread thread_;
};

}  // namespace keyheat
