// Searches a server, or all shards of a cluster, for the key behind a masked name.
#pragma once

#include "scan/caveats.h"
#include "scan/options.h"

namespace keyheat {

// The whole name, or the tag if `masked` is a hash tag. What could not be searched goes to `caveats`.
std::optional<std::string> find_masked_key(const ScanOptions& options, const NamePolicy& secret,
                                           const std::string& masked, Caveats& caveats);

}  // namespace keyheat
