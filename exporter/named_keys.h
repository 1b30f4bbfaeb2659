// Which findings get series and alerts of their own: those of each server's worst few subjects of each kind.
#pragma once

#include <map>
#include <set>

#include "detect/finding.h"

namespace keyheat {

// Per server and kind, for keys and again for other subjects.
inline constexpr size_t kMaxKeySeries = 20;

class NamedKeys {
 public:
  // Offer the findings worst first.
  bool admits(const Finding& finding) {
    std::set<uint64_t>& keys = keys_[{finding.server, finding.info().kind(), finding.is_of_key()}];
    if (keys.size() < kMaxKeySeries) keys.insert(finding.id);
    return keys.contains(finding.id);
  }

 private:
  std::map<std::tuple<std::string, Kind, bool>, std::set<uint64_t>> keys_;
};

}  // namespace keyheat
