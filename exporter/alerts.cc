// Labels identify an alert, so all that changes while a finding lasts, but its severity, is an annotation.
#include "exporter/alerts.h"

#include <fmt/format.h>

#include <set>

#include "exporter/named_keys.h"

namespace keyheat {
namespace {

Json annotations_of(const Finding& finding, const View& view) {
  const std::string key = finding.has_key() ? view.names.show(finding.name) : "";
  const Advice advice = advice_for(finding);
  const std::string waiting = waiting_text(finding, view.names);
  Json annotations{{"summary", fmt::format("{}{} {} on {}: {}{}{}", kind_name(finding.info().kind()),
                                           finding.slow ? ":" : " key", subject_text(finding, view.names),
                                           place_text(finding), peak_text(finding), threshold_text(finding),
                                           waiting.empty() ? "" : "; " + waiting)},
                   {"key", key},
                   {"advice", advice.text()},
                   {"advice_code", advice.code}};
  if (const Finding::ClientShare* leader = finding.leading_client()) {
    annotations["client"] =
        client_text(leader->address, leader->info, view.names, view.pod_of(finding, *leader));
    annotations["client_share"] = fmt::format("{:.2f}", leader->share);
  }
  return annotations;
}

}  // namespace

Alerts alerts_of(const std::vector<Finding>& findings, const std::string& instance, const View& view) {
  Alerts alerts;
  std::map<std::string, std::set<uint64_t>> keys;
  NamedKeys named;
  for (const Finding& finding : findings) {
    Json labels{{"alertname", finding.info().alert},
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
    if (finding.is_hot() && named.admits(finding)) {
      labels.erase("pattern");
      labels["key"] = view.names.show(finding.name);
    }
    if (finding.slow) {
      // Its leading key may change while it lasts.
      labels.erase("pattern");
      const Cause& cause = finding.slow->cause;
      if (!cause.command.empty()) labels["command"] = cause.script.empty() ? cause.command : "script";
      if (!cause.script.empty() && named.admits(finding))
        labels["script"] = view.names.show_script(cause.script);
    }
    const std::string id = labels.dump();
    Json& alert = alerts[id];
    if (alert.is_null()) {
      alert = {{"labels", labels},
               {"annotations", annotations_of(finding, view)},
               {"startsAt", time_text(view.unix_seconds(finding.first_seen))}};
    }
    keys[id].insert(finding.id);
    if (labels.contains("pattern")) alert["annotations"]["keys"] = std::to_string(keys[id].size());
  }
  return alerts;
}

}  // namespace keyheat
