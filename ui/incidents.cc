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

std::string duration_text(double seconds) {
  seconds = std::max(seconds, 0.0);
  if (seconds < 120) return fmt::format("{:.{}f} s", seconds, seconds < 9.95 ? 1 : 0);
  return seconds < 7200 ? fmt::format("{:.0f} min", seconds / 60) : fmt::format("{:.0f} h", seconds / 3600);
}

std::string when_text(const ViewModel::Incident& incident, std::optional<double> now) {
  const auto stamp = [](double time) {
    return time_text(std::clamp(time, 0.0, 1e11)).substr(0, 19).replace(10, 1, " ") + "Z";
  };
  const std::string start = stamp(incident.first_seen);
  std::string end = stamp(incident.last_seen);
  if (end.substr(0, 10) == start.substr(0, 10)) end.erase(0, 11);
  const std::string length = duration_text(incident.last_seen - incident.first_seen);
  const bool is_size = incident.kinds == std::vector<std::string>{"big"};
  const bool is_recent = now && *now - incident.last_seen < 2;
  if (incident.ended_by.empty() && is_recent)
    return is_size ? "since " + start : fmt::format("from {} for {}", start, length);
  const std::string text = fmt::format("from {} to {} ({})", start, end, length);
  if (!incident.ended_by.empty()) return fmt::format("{}, ended: {}", text, incident.ended_by);
  return now ? fmt::format("{}, {} {} ago", text, is_size ? "last seen" : "eased",
                           duration_text(*now - incident.last_seen))
             : text;
}

ViewModel::Chart chart_of(const Finding& finding, size_t max_points, const View& view) {
  const ReasonInfo& reason = finding.info();
  if (!finding.is_of_key()) {
    ViewModel::Chart chart{
        std::string(finding.is_hot() && reason.unit != Unit::kFraction ? info_of(reason.measure).name
                                                                       : reason.name),
        finding.threshold,
        {},
        finding.value};
    for (const auto& [time, value] : finding.history)
      chart.points.emplace_back(view.unix_seconds(time), std::round(value * 1000) / 1000);
    return chart;
  }
  const std::string_view of_size = reason.unit == Unit::kCount ? "elements" : "size";
  const bool has_same_unit = !finding.is_hot() || reason.method == ReasonInfo::Method::kRate;
  ViewModel::Chart chart{std::string(finding.is_hot() ? info_of(reason.measure).name : of_size),
                         has_same_unit ? finding.threshold : 0,
                         {},
                         has_same_unit ? std::round(finding.value) : 0};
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

// A share says less than a rate does, and a stall less than a share of the time. Such a finding's chart has
// no peak, or is of stalls.
bool says_little(const ViewModel::Incident& incident) {
  return incident.charts.size() == 1 &&
         (incident.charts[0].peak == 0 || incident.charts[0].measure == "stall");
}

void join(ViewModel::Incident& into, ViewModel::Incident other) {
  const bool adds_advice = !says_little(other) && !says_little(into);
  if (says_little(into) && !says_little(other)) {
    other.severity = into.severity;
    std::swap(into, other);
  }
  if (std::ranges::count(into.kinds, other.kinds.front()) == 0) into.kinds.push_back(other.kinds.front());
  if (adds_advice &&
      std::ranges::count(into.advice, other.advice.front().remedy, &ViewModel::Advice::remedy) == 0)
    into.advice.push_back(other.advice.front());
  if (into.clients.empty()) into.clients = other.clients;
  into.why.push_back(other.why.front());
  into.charts.push_back(other.charts.front());
  // A key may have been big for hours before it was hot, and a share lasts for as long as its window does.
  if (other.charts.front().peak == 0) return;
  if (other.kinds.front() == "big" && into.kinds.front() != "big") return;
  into.first_seen = std::min(into.first_seen, other.first_seen);
  into.last_seen = std::max(into.last_seen, other.last_seen);
}

}  // namespace

std::string pod_text(const Pod& pod) {
  if (!pod) return {};
  return fmt::format("{}/{}{}", pod.space, pod.name,
                     pod.name.starts_with(pod.workload) ? "" : " of " + pod.workload);
}

ViewModel::Client client_of(const Address& address, const ClientInfo& info, const Pod& pod,
                            const View& view) {
  std::vector<std::string> parts{pod_text(pod),
                                 view.names.show_client(info.name),
                                 program_text(info),
                                 address.text(),
                                 view.names.show_library(info.library),
                                 info.user.empty() ? "" : "user " + view.names.show_client(info.user),
                                 info.via_proxy ? "via a proxy" : ""};
  std::erase(parts, "");
  const std::string name = view.names.show_client(info.name.empty() ? info.user : info.name);
  return {.name = parts.front(),
          .about = fmt::format("{}", fmt::join(parts.begin() + 1, parts.end(), ", ")),
          .filter = name.empty() ? address.text() : fmt::format("{} ({})", address.text(), name)};
}

ViewModel::Incident incident_of(const Finding& finding, size_t max_points, bool has_loss, const View& view) {
  const bool is_rate = finding.is_hot() && finding.reason != Reason::kShare;
  const Advice advice = advice_for(finding);
  ViewModel::Incident incident{
      .server = finding.server,
      .place = pod_text(finding.server_pod),
      .key = subject_text(finding, view.names),
      .pattern = finding.has_key() ? view.names.show_pattern(finding.pattern) : "",
      .slot = view.slot_of(finding),
      .severity = std::string(severity_name(finding.severity)),
      .kinds = {std::string(kind_name(finding.info().kind()))},
      .why = {{peak_text(finding, has_loss && is_rate), threshold_text(finding) + details_text(finding)}},
      .first_seen = view.unix_seconds(finding.first_seen - finding.lead_time),
      .last_seen = view.unix_seconds(finding.last_seen),
      .ended_by = std::string(finding.ended_by),
      .masked = view.masking ? subject_text(finding, *view.masking) : "",
      .commands = finding.slow ? "" : commands_text(finding, kShownCommands),
      .waiting = waiting_text(finding, view.names),
      .advice = {{advice.lead, advice.remedy,
                  advice_text(finding, view).substr(advice.lead.size() + advice.remedy.size())}},
      .charts = {chart_of(finding, max_points, view)}};
  add_clients(incident, finding, view);
  return incident;
}

std::vector<ViewModel::Incident> joined(std::vector<ViewModel::Incident> incidents,
                                        std::optional<double> now) {
  std::vector<ViewModel::Incident> groups;
  std::multimap<std::pair<std::string, std::string>, size_t> by_subject;
  for (ViewModel::Incident& incident : incidents) {
    if (incident.kinds.empty() || incident.why.empty() || incident.advice.empty() || incident.charts.empty())
      continue;
    const auto belongs = [&](const auto& entry) {
      const ViewModel::Incident& group = groups[entry.second];
      const auto is_same_reason = [&](const ViewModel::Chart& chart) {
        return chart.measure == incident.charts[0].measure &&
               chart.threshold == incident.charts[0].threshold && chart.threshold > 0;
      };
      return std::ranges::none_of(group.charts, is_same_reason) &&
             ((group.first_seen <= incident.last_seen + 1 && incident.first_seen <= group.last_seen + 1) ||
              (now && group.ended_by.empty() && incident.ended_by.empty()));
    };
    const auto [begin, end] = by_subject.equal_range({incident.server, incident.key});
    if (const auto found = std::find_if(begin, end, belongs); found != end) {
      join(groups[found->second], std::move(incident));
      continue;
    }
    by_subject.emplace(std::pair(incident.server, incident.key), groups.size());
    groups.push_back(std::move(incident));
  }
  for (ViewModel::Incident& group : groups) group.when = when_text(group, now);
  return groups;
}

std::vector<ViewModel::Incident> incidents_of(const std::vector<Finding>& findings, Nanos now, bool has_loss,
                                              const View& view) {
  std::vector<ViewModel::Incident> incidents;
  for (const Finding& finding : findings)
    incidents.push_back(incident_of(
        finding, incidents.size() < kWholeHistories ? SIZE_MAX : kShortHistoryPoints, has_loss, view));
  return joined(std::move(incidents), view.is_live ? std::optional(view.unix_seconds(now)) : std::nullopt);
}

}  // namespace keyheat::ui
