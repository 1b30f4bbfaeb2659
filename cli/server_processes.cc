// Reads /proc. Processes come and go meanwhile, so whatever cannot be read is passed over.
#include "cli/server_processes.h"

#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <filesystem>
#include <fstream>

#include "capture/cgroup.h"
#include "capture/processes.h"
#include "core/key_name.h"

namespace keyheat {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> lines_of(const fs::path& path) {
  std::ifstream file(path);
  std::vector<std::string> lines;
  for (std::string line; std::getline(file, line);) lines.push_back(line);
  return lines;
}

std::vector<fs::path> entries_of(const fs::path& folder) {
  std::vector<fs::path> paths;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error))
    paths.push_back(entry->path());
  return paths;
}

std::string target_of(const fs::path& link) {
  std::error_code ignored;
  return fs::read_symlink(link, ignored);
}

std::set<pid_t> processes_in_own_network() {
  std::set<pid_t> pids = all_processes();
  const std::string own = target_of("/proc/self/ns/net");
  std::erase_if(pids, [&](pid_t pid) { return target_of(fmt::format("/proc/{}/ns/net", pid)) != own; });
  return pids;
}

void add_listeners(ServerProcess& server, const fs::path& process) {
  constexpr int kClusterBusOffset = 10000;
  std::set<std::string> owned;
  for (const fs::path& descriptor : entries_of(process / "fd")) owned.insert(target_of(descriptor));
  // The rows of a table of sockets that are this process's and have `state` in that column.
  const auto listening = [&](const char* table, size_t state_column, std::string_view state,
                             size_t inode_column) {
    std::vector<std::vector<std::string>> rows;
    for (const std::string& line : lines_of(process / "net" / table)) {
      std::vector<std::string> row = absl::StrSplit(line, ' ', absl::SkipEmpty());
      if (row.size() > inode_column + 1 && row[state_column] == state &&
          owned.contains("socket:[" + row[inode_column] + "]")) {
        rows.push_back(std::move(row));
      }
    }
    return rows;
  };
  for (const char* table : {"tcp", "tcp6"}) {
    for (const auto& row : listening(table, 3, "0A", 9))
      server.ports.insert(
          static_cast<uint16_t>(std::stoul(row[1].substr(row[1].find(':') + 1), nullptr, 16)));
  }
  for (const auto& row : listening("unix", 3, "00010000", 6))
    server.unix_sockets.insert(escape(fmt::format("{}", fmt::join(row.begin() + 7, row.end(), " "))));
  std::erase_if(server.ports, [&](uint16_t port) {
    return port > kClusterBusOffset && server.ports.contains(static_cast<uint16_t>(port - kClusterBusOffset));
  });
}

}  // namespace

std::vector<ServerProcess> server_processes(const std::string& cgroup) {
  std::vector<ServerProcess> servers;
  for (const pid_t pid : cgroup.empty() ? processes_in_own_network() : processes_under(cgroup)) {
    const std::string name = process_name(pid);
    if (!is_server_name(name)) continue;
    servers.push_back({fmt::format("{} (pid {})", name, pid)});
    add_listeners(servers.back(), fmt::format("/proc/{}", pid));
  }
  return servers;
}

}  // namespace keyheat
