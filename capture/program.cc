// Runtimes name a container's cgroup ID, docker-ID.scope, cri-containerd-ID.scope, crio-ID or
// libpod-ID.scope.
#include "capture/program.h"

#include "core/hash.h"
#include "core/key_name.h"

namespace keyheat {

Program Program::of(std::string_view name, std::string_view cgroup) {
  constexpr size_t kMinIdDigits = 48;  // Of 64; the tap cuts a long name.
  constexpr size_t kShortIdDigits = 12;
  // Newer versions of Node.js rename their first thread.
  const bool is_node = name == "MainThread" || name == "node-MainThread";
  Program program{.name = is_node ? "node" : escape(name), .hash = hash_bytes(name, hash_bytes(cgroup))};
  const std::string_view last = cgroup.substr(cgroup.rfind('-') + 1);
  const std::string_view id = last.substr(0, last.find_first_not_of("0123456789abcdef"));
  if (id.size() >= kMinIdDigits) {
    program.container = id.substr(0, kShortIdDigits);
  } else if (cgroup != "/") {
    program.unit = escape(cgroup);
  }
  return program;
}

std::string Program::text() const {
  if (!container.empty()) return name + " in container " + container;
  return unit.empty() ? name : name + " in " + unit;
}

}  // namespace keyheat
