// Which of a server's databases to scan.
#pragma once

#include <vector>

#include "redis/link.h"
#include "scan/caveats.h"

namespace keyheat {

struct DatabaseSize {
  int index = 0;
  uint64_t keys = 0;  // 0 also where the server does not say.
};

// Those that may hold keys, or the one that the target names. It leaves database 0 selected.
std::vector<DatabaseSize> databases_of(RedisLink& link, const RedisTarget& target, Caveats& caveats);

// The keys in the selected database, or 0 if the server does not say.
uint64_t size_of_database(RedisLink& link);

}  // namespace keyheat
