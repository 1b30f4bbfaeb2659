// Labels identify an alert, so all that changes while a finding lasts, but its severity, is an annotation.
#include "exporter/alerts.h"

#include <fmt/format.h>

#include <set>

#include "exporter/named_keys.h"
#include "exporter/subject_labels.h"
#include "http/url.h"

namespace keyheat {
namespace {

std::string url_escape(const std::string& text) {
  const Handle<char, curl_free> escaped(
      curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size())));
  return escaped.get();
}

std::string_view alert_name(const Finding& finding) {
  if (finding.slow) return finding.info().alert;
  switch (finding.subject) {
    case Subject::kPattern:
      return "KeyheatPatternMisses";
    case Subject::kSlot:
      return "KeyheatHotSlot";
    case Subject::kScript:
      return "KeyheatHotScript";
    case Subject::kChannel:
      return "KeyheatHotChannel";
    default:
      return finding.info().alert;
  }
}

Json annotations_of(const Finding& finding, const std::string& page, const View& view) {
  const std::string key = finding.has_key() ? view.names.show(finding.name) : "";
  const Advice advice = advice_for(finding);
  const std::string waiting = waiting_text(finding, view.names);
  Json annotations{
      {"summary",
       fmt::format("{}{} {} on {}: {}{}{}", kind_name(finding.info().kind()),
                   finding.is_of_key() ? " key" : ":", subject_text(finding, view.names), place_text(finding),
                   peak_text(finding), threshold_text(finding), waiting.empty() ? "" : "; " + waiting)},
      {"key", key},
      {"first_step", advice.first_step()},
      {"advice", advice_text(finding, view)},
      {"advice_code", advice.code}};
  if (const Finding::ClientShare* leader = finding.leading_client()) {
    annotations["client"] =
        client_text(leader->address, leader->info, view.names, view.pod_of(finding, *leader));
    annotations["summary"] = fmt::format("{}; from {}", annotations["summary"].get<std::string>(),
                                         annotations["client"].get<std::string>());
    annotations["client_share"] = fmt::format("{:.2f}", leader->share);
  }
  annotations["page_url"] =
      fmt::format("{}#?on={}&key={}&at={:.0f}", page, url_escape(finding.server),
                  url_escape(subject_text(finding, view.names)), view.unix_seconds(finding.last_seen));
  return annotations;
}

}  // namespace

Alerts alerts_of(const std::vector<Finding>& findings, const std::string& instance, const std::string& page,
                 const View& view) {
  Alerts alerts;
  std::map<std::string, std::set<uint64_t>> keys;
  NamedKeys named;
  for (const Finding& finding : findings) {
    Json labels{{"alertname", alert_name(finding)},
                {"severity", severity_name(finding.severity)},
                {"instance", instance},
                {"server", finding.server},
                {"kind", kind_name(finding.info().kind())},
                {"pattern", view.names.show_pattern(finding.pattern)}};
    if (finding.server_pod) {
      labels["server_namespace"] = finding.server_pod.space;
      labels["server_pod"] = finding.server_pod.name;
      labels["server_workload"] = finding.server_pod.workload;
    }
    if (!finding.is_big()) labels["reason"] = finding.info().name;
    if (!finding.rule.empty()) labels["rule"] = finding.rule;
    if (finding.is_hot() && finding.is_of_key() && named.admits(finding)) {
      labels.erase("pattern");
      labels["key"] = view.names.show(finding.name);
    }
    if (!finding.is_of_key()) {
      labels.erase("pattern");
      const bool is_named = named.admits(finding);
      for (const auto& [label, value] : subject_labels(finding, view.names)) {
        const bool is_unbounded = std::string_view(label) == "name" || std::string_view(label) == "script";
        if (!value.empty() && (is_named || !is_unbounded)) labels[label] = value;
      }
    }
    const std::string id = labels.dump();
    Json& alert = alerts[id];
    if (alert.is_null()) {
      alert = {{"labels", labels},
               {"annotations", annotations_of(finding, page, view)},
               {"startsAt", time_text(view.unix_seconds(finding.first_seen))}};
    }
    keys[id].insert(finding.id);
    if (labels.contains("pattern")) alert["annotations"]["keys"] = std::to_string(keys[id].size());
  }
  return alerts;
}

}  // namespace keyheat
