// `keyheat scan --agent`: asks the agents for their traffic.
#pragma once

#include <optional>

#include "scan/traffic.h"

namespace keyheat {

// None without --agent. Throws a Failure if an agent does not answer.
std::optional<TrafficSources> traffic_sources();

}  // namespace keyheat
