// Joins a report and a timeline.
#include <numeric>

#include "exporter/text.h"
#include "ui/board.h"
#include "ui/board_parts.h"

namespace keyheat::ui {
namespace {

void add_key(Report::ServerReport& server, const KeySummary& key) {
  if (std::ranges::find(server.keys, key.hash, &KeySummary::hash) == server.keys.end())
    server.keys.push_back(key);
}

void add_keys(Report& report, const Timeline::Snapshot& timeline) {
  for (Report::ServerReport& server : report.servers) {
    for (const KeySummary& key : server.found_keys) add_key(server, key);
    for (const auto& key : timeline.keys) {
      if (key.server == server.label) add_key(server, key.summary);
    }
  }
}

// Histories are most of a report with many findings, so the lesser findings keep only the end of theirs.
void trim_histories(std::vector<Finding>& findings) {
  constexpr size_t kWhole = 100;
  constexpr ptrdiff_t kPoints = 10;
  for (size_t index = kWhole; index < findings.size(); ++index) {
    auto& history = findings[index].history;
    if (std::ssize(history) > kPoints) history.erase(history.begin(), history.end() - kPoints);
  }
}

void add_evidence(Json& entries, std::vector<Finding>& findings, bool has_loss) {
  for (size_t index = 0; index < findings.size(); ++index) {
    Finding& finding = findings[index];
    if (has_loss && finding.is_hot() && finding.reason != Reason::kShare) finding.lower_bound = true;
    entries[index]["evidence"] = evidence_text(finding);
    entries[index]["remedy"] = remedy_for(finding);
  }
}

uint64_t sum_of(const Timeline::Series& series) {
  return std::accumulate(series.begin(), series.end(), uint64_t{0});
}

Json timeline_json(const Timeline::Snapshot& timeline, const View& view) {
  const auto counts = [](const Timeline::Series& series) {
    return sum_of(series) == 0 ? Json::array() : Json(series);
  };
  Json keys = Json::array();
  for (const auto& key : timeline.keys) {
    keys.push_back(record({{"server", key.server},
                           {"key", view.names.show(key.summary.name)},
                           {"accesses", counts(key.series[Timeline::kAccesses])},
                           {"bytes", counts(key.series[Timeline::kBytes])},
                           {"misses", counts(key.series[Timeline::kMisses])},
                           {"size", key.elements > 0 ? 0 : key.bytes},
                           {"elements", key.elements}}));
  }
  return record({{"from", view.unix_seconds(timeline.from)},
                 {"step", to_seconds(timeline.step)},
                 {"dropped", timeline.dropped},
                 {"commands", timeline.commands},
                 {"keys", std::move(keys)}});
}

Json annotated_report(Report report, const Timeline::Snapshot& timeline, const View& view) {
  add_keys(report, timeline);
  trim_histories(report.findings.current);
  const bool has_loss = sum_of(timeline.dropped) > 0 || report.health_in_span[Stat::kGapBytes] > 0;
  Json json = report_json(report, view);
  add_evidence(json["findings"], report.findings.current, has_loss);
  add_evidence(json["ended_findings"], report.ended, has_loss);
  return record({{"report", std::move(json)},
                 {"timeline", timeline_json(timeline, view)},
                 {"scope", report.scope},
                 {"has_loss", has_loss}});
}

}  // namespace

std::string board_text(Report report, const View& view) {
  const Timeline::Snapshot timeline = std::move(report.timeline);
  return board_of(annotated_report(std::move(report), timeline, view), view.is_live)
      .dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace keyheat::ui
