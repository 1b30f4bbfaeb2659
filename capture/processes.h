// The processes of the host or of a cgroup tree, from /proc.
#pragma once

#include <sys/types.h>

#include <set>
#include <string>

namespace keyheat {

// Those of another PID namespace are listed as 0.
std::set<pid_t> processes_under(const std::string& cgroup);
std::set<pid_t> all_processes();

// Empty if it is gone.
std::string process_name(pid_t pid);
bool is_server_name(std::string_view name);

}  // namespace keyheat
