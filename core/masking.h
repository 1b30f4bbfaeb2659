// Finds the parts of a name that must be masked: all that is not plainly harmless.
#pragma once

#include "core/credentials.h"

namespace keyheat {

// In order, and apart from each other.
std::vector<Part> masked_parts(std::string_view name);

// Whether it has the form of a Kubernetes pod's name: words, and then the suffix that a controller adds.
bool is_pod_name(std::string_view name);

}  // namespace keyheat
