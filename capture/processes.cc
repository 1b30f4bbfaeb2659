// Processes come and go meanwhile, so whatever cannot be read is passed over.
#include "capture/processes.h"

#include <fstream>

#include "capture/cgroup.h"

namespace keyheat {

std::set<pid_t> processes_under(const std::string& cgroup) {
  std::set<pid_t> pids;
  walk_cgroups(cgroup, [&](const std::string& path, uint64_t /*id*/) {
    std::ifstream list(path + "/cgroup.procs");
    for (pid_t pid = 0; list >> pid;) pids.insert(pid);
  });
  return pids;
}

std::string process_name(pid_t pid) {
  std::string name;
  std::getline(std::ifstream(fmt::format("/proc/{}/comm", pid)), name);
  return name;
}

bool is_server_name(std::string_view name) {
  return name == "redis-server" || name == "valkey-server" || name == "keydb-server";
}

}  // namespace keyheat
