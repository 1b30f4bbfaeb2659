// The flags that say where a fleet's store is, for `run` and `fleet`.
#pragma once

#include <vector>

#include "fleet/store/fleet_address.h"

namespace keyheat {

// `others`, followed by their names.
std::vector<const char*> with_fleet_flags(std::vector<const char*> others);

// None without --fleet. Throws a UsageError if they are bad, and a Failure if a TLS file is.
std::optional<FleetAddress> fleet_address();

}  // namespace keyheat
