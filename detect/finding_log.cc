// Which findings are kept once they have ended.
#include "detect/finding_log.h"

#include <map>

#include "detect/worst.h"

namespace keyheat {
namespace {

constexpr size_t kMaxEvents = 32 * Finding::kMaxOfAKind;
constexpr size_t kLatestAlwaysKept = 20;

}  // namespace

void FindingLog::on_start(Finding finding) {
  on_change();
  if (is_live_ && events_.size() < kMaxEvents) events_.push_back(std::move(finding));
}

void FindingLog::on_end(Finding finding, std::string_view cause) {
  on_change();
  finding.ended_by = cause;
  finding.current_clients.clear();
  if (is_live_ && events_.size() < kMaxEvents) events_.push_back(finding);
  if (is_live_ || finding.is_big()) {
    ended_.push_front(std::move(finding));
    return trim_ended(ended_);
  }
  cooled_.push_back(std::move(finding));
  if (cooled_.size() > 4 * Finding::kMaxOfAKind) cooled_omitted_ += keep_worst_hot(cooled_);
}

void trim_ended(std::deque<Finding>& ended) {
  const auto importance = [](const Finding& finding) {
    return std::pair(finding.severity, !finding.is_big());
  };
  while (ended.size() > FindingLog::kMaxEnded) {
    // Searching backwards finds the oldest of the least important.
    const auto least =
        std::ranges::min_element(ended.rbegin(), ended.rend() - kLatestAlwaysKept, {}, importance);
    ended.erase(least.base() - 1);
  }
}

size_t keep_worst_hot(std::vector<Finding>& all) {
  std::map<std::string, uint16_t> servers;
  std::vector<Ranked<Finding>> hot;
  for (Finding& finding : std::exchange(all, {})) {
    const uint16_t server = servers.try_emplace(finding.server, servers.size()).first->second;
    !finding.is_big() ? hot.push_back({std::move(finding), server}) : all.push_back(std::move(finding));
  }
  const size_t cut = keep_worst(hot, is_worse);
  for (Ranked<Finding>& kept : hot) all.push_back(std::move(kept.item));
  std::ranges::sort(all, is_worse);
  return cut;
}

}  // namespace keyheat
