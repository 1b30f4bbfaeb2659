// One section of INFO, which many users may not ask for.
#pragma once

#include <map>

#include "redis/link.h"

namespace keyheat {

using Fields = std::map<std::string, std::string, std::less<>>;

// Empty if the server refuses. Throws a Failure if it wants a password.
Fields ask_info(RedisLink& link, std::string_view section);

// Reads a list such as "ip=10.0.0.2,port=6379".
Fields fields_of(const std::string& list, char separator = ',');

}  // namespace keyheat
