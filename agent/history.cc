// The timeline is copied under the hub's lock, and the board is made outside it.
#include "agent/history.h"

#include "ui/board.h"

namespace keyheat {

size_t History::top() const {
  const size_t servers =
      hub_.with_analysis([](const Analysis& analysis) { return analysis.aggregates().servers().size(); });
  return std::clamp<size_t>(300 / std::max<size_t>(servers, 1), 3, 50);
}

std::string History::board(Report report, const View& view) const {
  constexpr size_t kMaxWanted = 48;
  std::vector<uint64_t> wanted;
  for (const Finding& finding : report.findings.current) {
    if (wanted.size() < kMaxWanted) wanted.push_back(finding.key_hash);
  }
  const Timeline::Snapshot timeline = hub_.with_analysis(
      [&](const Analysis& analysis) { return timeline_.snapshot(analysis.aggregates(), wanted); });
  return ui::board_text(std::move(report), timeline, view);
}

}  // namespace keyheat
