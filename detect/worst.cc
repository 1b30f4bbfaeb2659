// For lists that were put together from several.
#include "detect/worst.h"

#include <map>
#include <utility>

namespace keyheat {

size_t keep_worst_hot(std::vector<Finding>& all) {
  std::map<std::string, uint16_t> servers;
  std::vector<Ranked<Finding>> hot;
  for (Finding& finding : std::exchange(all, {})) {
    const uint16_t server = servers.try_emplace(finding.server, servers.size()).first->second;
    if (finding.is_hot()) {
      hot.push_back({std::move(finding), server});
    } else {
      all.push_back(std::move(finding));
    }
  }
  const size_t cut = keep_worst(hot, is_worse);
  for (Ranked<Finding>& kept : hot) all.push_back(std::move(kept.item));
  std::ranges::sort(all, is_worse);
  return cut;
}

}  // namespace keyheat
