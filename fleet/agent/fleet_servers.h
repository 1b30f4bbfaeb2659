// Which of an agent's servers share the fleet's keyspace.
#pragma once

#include <vector>

namespace keyheat {

// By a batch's server rows: whether each belongs to the fleet.
using FleetServers = std::vector<bool>;

}  // namespace keyheat
