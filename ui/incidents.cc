// The wording of an incident.
#include "ui/incidents.h"

#include <fmt/ranges.h>

#include "core/quantity.h"
#include "exporter/programs.h"
#include "exporter/text.h"

namespace keyheat::ui {
namespace {

constexpr size_t kShownCommands = 4;
// Histories are most of a view with many findings, so the lesser incidents keep only the end of theirs.
constexpr size_t kWholeHistories = 100;
constexpr size_t kShortHistoryPoints = 10;

std::string duration_text(Nanos duration) {
  const double seconds = std::max(to_seconds(duration), 0.0);
  if (seconds < 120) return fmt::format("{:.{}f} s", seconds, seconds < 10 ? 1 : 0);
  return seconds < 7200 ? fmt::format("{:.0f} min", seconds / 60) : fmt::format("{:.0f} h", seconds / 3600);
}

std::string when_text(const Finding& finding, Nanos now, const View& view) {
  std::string text = fmt::format("{} {}Z", finding.is_big() ? "since" : "from",
                                 clock_text(view.unix_seconds(finding.first_seen)).substr(0, 8));
  if (!finding.is_big()) text += " for " + duration_text(finding.last_seen - finding.first_seen);
  if (!finding.ended_by.empty()) return fmt::format("{}, ended: {}", text, finding.ended_by);
  if (!view.is_live || now - finding.last_seen < 2 * kSecond) return text;
  return fmt::format("{}, {} {} ago", text, finding.is_big() ? "last seen" : "eased",
                     duration_text(now - finding.last_seen));
}

ViewModel::Chart chart_of(const Finding& finding, size_t max_points, const View& view) {
  const ReasonInfo& reason = finding.info();
  if (finding.slow) {
    ViewModel::Chart chart{std::string(reason.name), finding.threshold};
    for (const auto& [time, value] : finding.history)
      chart.points.emplace_back(view.unix_seconds(time), std::round(value * 1000) / 1000);
    return chart;
  }
  const std::string_view of_size = reason.unit == Unit::kCount ? "elements" : "size";
  const bool has_same_unit = !finding.is_hot() || reason.method == ReasonInfo::Method::kRate;
  ViewModel::Chart chart{std::string(finding.is_hot() ? info_of(reason.measure).name : of_size),
                         has_same_unit ? finding.threshold : 0};
  for (const auto& [time, value] :
       std::span(finding.history).last(std::min(max_points, finding.history.size())))
    chart.points.emplace_back(view.unix_seconds(time), std::round(value));
  return chart;
}

void add_clients(ViewModel::Incident& incident, const Finding& finding, const View& view) {
  const auto rows = [&](const std::vector<Finding::ClientShare>& shares) {
    std::vector<ViewModel::Client> clients;
    for (const Finding::ClientShare& client : shares)
      clients.emplace_back(client_of(client.address, client.info, view.pod_of(finding, client), view)).share =
          client.share;
    return clients;
  };
  incident.clients = rows(finding.clients());
  if (!std::ranges::is_permutation(finding.clients(), finding.episode_clients, {}, &Finding::ClientShare::id,
                                   &Finding::ClientShare::id))
    incident.episode_clients = rows(finding.episode_clients);
}

ViewModel::Incident incident_of(std::vector<const Finding*> group, size_t max_points, Nanos now,
                                bool has_loss, const View& view) {
  const Severity severity = group.front()->severity;
  // A share says less than a rate does, and a stall less than a share of the time.
  std::stable_partition(group.begin(), group.end(), [](const Finding* finding) {
    return finding->reason != Reason::kShare && finding->reason != Reason::kStall;
  });
  const Finding& first = *group.front();
  ViewModel::Incident incident{.server = first.server,
                               .place = pod_text(first.server_pod),
                               .key = subject_text(first, view.names),
                               .pattern = first.has_key() ? view.names.show_pattern(first.pattern) : "",
                               .slot = view.slot_of(first),
                               .severity = std::string(severity_name(severity)),
                               .when = when_text(first, now, view),
                               .commands = first.slow ? "" : commands_text(first, kShownCommands),
                               .waiting = waiting_text(first, view.names)};
  for (const Finding* finding : group) {
    const bool is_rate = finding->is_hot() && finding->reason != Reason::kShare;
    const std::string kind(kind_name(finding->info().kind()));
    if (std::ranges::count(incident.kinds, kind) == 0) incident.kinds.push_back(kind);
    incident.why.push_back(
        {peak_text(*finding, has_loss && is_rate), threshold_text(*finding) + details_text(*finding)});
    if (incident.clients.empty()) add_clients(incident, *finding, view);
    const Advice advice = advice_for(*finding);
    if ((finding == &first || finding->reason != Reason::kShare) &&
        std::ranges::count(incident.advice, advice.remedy, &ViewModel::Advice::remedy) == 0)
      incident.advice.push_back({advice.lead, advice.remedy, advice.rest});
    incident.charts.push_back(chart_of(*finding, max_points, view));
  }
  return incident;
}

}  // namespace

std::string pod_text(const Pod& pod) {
  if (!pod) return {};
  return fmt::format("{}/{}{}", pod.space, pod.name,
                     pod.name.starts_with(pod.workload) ? "" : " of " + pod.workload);
}

ViewModel::Client client_of(const Address& address, const ClientInfo& info, const Pod& pod,
                            const View& view) {
  std::vector<std::string> parts{
      pod_text(pod),  view.names.show_client(info.name),     program_text(info),
      address.text(), view.names.show_library(info.library), info.via_proxy ? "via a proxy" : ""};
  std::erase(parts, "");
  return {parts.front(), fmt::format("{}", fmt::join(parts.begin() + 1, parts.end(), ", "))};
}

std::vector<ViewModel::Incident> incidents_of(const std::vector<Finding>& findings, Nanos now, bool has_loss,
                                              const View& view) {
  std::vector<ViewModel::Incident> incidents;
  for (std::vector<const Finding*>& group : group_findings(findings, true)) {
    const size_t max_points = incidents.size() < kWholeHistories ? SIZE_MAX : kShortHistoryPoints;
    incidents.push_back(incident_of(std::move(group), max_points, now, has_loss, view));
  }
  return incidents;
}

}  // namespace keyheat::ui
