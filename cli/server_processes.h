// The Redis and Valkey processes that a capture ought to see, and the sockets that they listen on.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

namespace keyheat {

struct ServerProcess {
  std::string name;          // With its process id.
  std::set<uint16_t> ports;  // Without the cluster bus.
  std::set<std::string> unix_sockets;
};

// Those in a cgroup or below it or, if its path is empty, in this process's network namespace. Another user's
// sockets are known only to root.
std::vector<ServerProcess> server_processes(const std::string& cgroup);

}  // namespace keyheat
