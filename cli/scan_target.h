// The flags that say how to reach a server, for the commands that walk its keys.
#pragma once

#include "scan/options.h"

namespace keyheat {

// `others`, followed by their names.
std::vector<const char*> with_target_flags(std::vector<const char*> others);

// Only the parts that say which server, and how to log in.
ScanOptions scan_of(const std::string& address);

}  // namespace keyheat
