// How a fleet's talk with its store is told from an application's traffic.
#pragma once

#include <string_view>

namespace keyheat {

// A connection that takes this client name is not followed.
inline constexpr std::string_view kFleetClientName = "keyheat-fleet";
// Every key and channel in the store starts with this.
inline constexpr std::string_view kStorePrefix = "keyheat:";

}  // namespace keyheat
