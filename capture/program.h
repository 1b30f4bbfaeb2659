// The program on this host that uses a connection.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace keyheat {

// Its texts are escaped.
struct Program {
  // `cgroup` is the last part of its cgroup's path.
  static Program of(std::string_view name, std::string_view cgroup);

  // Such as "node in checkout.service".
  std::string text() const;

  std::string name;
  std::string unit;       // The name of its cgroup, unless that is a container's or the root.
  std::string container;  // The short id, as `docker ps` and `crictl ps` show it.
  uint64_t hash = 0;
};

}  // namespace keyheat
