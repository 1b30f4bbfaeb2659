// What Kubernetes calls the process behind an address.
#pragma once

#include <string>

namespace keyheat {

// All empty if it is not known.
struct Pod {
  std::string space;  // The namespace.
  std::string name;
  std::string workload;

  explicit operator bool() const { return !name.empty(); }
  bool operator==(const Pod&) const = default;
};

}  // namespace keyheat
