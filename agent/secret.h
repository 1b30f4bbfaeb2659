// The secret that keys the hash in masked names.
#pragma once

#include <string>

namespace keyheat {

// Reads the file, which is made first if there is none. An empty path means the default place.
std::string key_secret(const std::string& path);

}  // namespace keyheat
