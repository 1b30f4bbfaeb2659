// The address of a fleet's store, and the fleet's name.
#pragma once

#include "redis/link.h"

namespace keyheat {

struct FleetAddress {
  // Takes the password from KEYHEAT_FLEET_PASSWORD unless the URL has one. Throws a UsageError.
  FleetAddress(const std::string& url, std::string fleet_name);

  std::string channel() const;
  int database() const { return store.database.value_or(0); }

  RedisTarget store;
  std::string name;
};

}  // namespace keyheat
