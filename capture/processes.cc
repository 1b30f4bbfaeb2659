// Processes come and go meanwhile, so whatever cannot be read is passed over.
#include "capture/processes.h"

#include <filesystem>
#include <fstream>

#include "capture/cgroup.h"
#include "core/ascii.h"

namespace keyheat {

std::set<pid_t> processes_under(const std::string& cgroup) {
  std::set<pid_t> pids;
  walk_cgroups(cgroup, [&](const std::string& path, uint64_t /*id*/) {
    std::ifstream list(path + "/cgroup.procs");
    for (pid_t pid = 0; list >> pid;) pids.insert(pid);
  });
  return pids;
}

std::set<pid_t> all_processes() {
  std::set<pid_t> pids;
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/proc", error), end; !error && entry != end;
       entry.increment(error)) {
    if (const auto pid = parse_number<uint32_t>(entry->path().filename().string()))
      pids.insert(static_cast<pid_t>(*pid));
  }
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
