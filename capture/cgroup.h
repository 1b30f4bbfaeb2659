// The cgroup tree that the agent watches.
#pragma once

#include <functional>
#include <string>

#include "core/failure.h"
#include "core/handle.h"

namespace keyheat {

// The scope itself is wrong or unsafe, so another source is no remedy.
class ScopeFailure : public Failure {
 public:
  using Failure::Failure;
};

struct Cgroup {
  // Throws a Failure if it has been removed. A new one at its path is not the one that is watched.
  void check() const;

  std::string path;
  Descriptor descriptor;
};

// An empty path means the host's cgroup v2 root.
Cgroup open_cgroup(const std::string& path);

// Visits `root` and all below it. Those that vanish meanwhile are passed over.
void walk_cgroups(const std::string& root,
                  const std::function<void(const std::string& path, uint64_t id)>& visit);

}  // namespace keyheat
