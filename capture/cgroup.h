// Finds the cgroup that the eBPF tap attaches to.
#pragma once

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
  std::string path;
  Descriptor descriptor;
};

// An empty path means the host's cgroup v2 root.
Cgroup open_cgroup(const std::string& path);

}  // namespace keyheat
