// `keyheat analyze`: the agent's pipeline over capture files.
#include "agent/worker.h"
#include "capture/capture_files.h"
#include "cli/output.h"
#include "cli/settings.h"
#include "cli/subcommands.h"
#include "core/log.h"
#include "core/quantity.h"
#include "exporter/json.h"
#include "exporter/text.h"
#include "ui/page.h"
#include "ui/view_model.h"

namespace keyheat {
namespace {

// Names the time that no file covers, and marks it as lost in the timeline.
void add_gap(const CaptureSummary::Gap& gap, Report& report) {
  const View view;
  report.warnings.push_back(
      {fmt::format("{:.1f} s are missing between {} and {}, from {} to {}, so counts may be low",
                   to_seconds(gap.to - gap.from), gap.file_before, gap.file_after,
                   time_text(view.unix_seconds(gap.from)), time_text(view.unix_seconds(gap.to))),
       "add the file that lies between them, if there is one"});
  Timeline::Snapshot& timeline = report.timeline;
  for (Nanos end = timeline.from; double& lost : timeline.dropped) {
    end += timeline.step;
    if (end > gap.from && end - timeline.step < gap.to) lost = std::max(lost, 1.0);
  }
}

Report analyse(const Arguments& paths, const PortFilter& ports, bool with_timeline) {
  Hub hub({.analysis = {.keeps_timeline = with_timeline}, .rules = rules()});
  SourceHints no_hints;
  Worker worker(hub, 0, ports, no_hints);
  ProgressBar bar(size_text);
  CaptureSummary summary = read_capture_files(
      paths, worker, worker.health(), [&](uint64_t done, uint64_t total) { bar.update(done, total); });
  const Nanos end = worker.finish();
  Report report = hub.call([&](Analysis& analysis) {
    analysis.on_tick({hub.evaluated_until(), end}, true);
    return analysis.report({top(), with_timeline});
  });
  report.connections = hub.connections();
  report.source = "file";
  report.from = summary.from;
  report.to = summary.to;
  std::ranges::move(summary.warnings, std::back_inserter(report.warnings));
  for (const CaptureSummary::Gap& gap : summary.gaps) add_gap(gap, report);
  for (Finding& finding : report.findings.current) {
    finding.first_seen = std::min(finding.first_seen, report.to);
    finding.last_seen = std::min(finding.last_seen, report.to);
  }
  return report;
}

int analyze(const Arguments& paths) {
  const Format format = report_format();
  const PortFilter ports = port_filter();
  // A page is made to be passed on.
  const View view{name_policy(format == Format::kHtml ? KeyNames::kMasked : KeyNames::kFull)};
  const Report report = analyse(paths, ports, format == Format::kHtml);
  if (format == Format::kTable) return print(report_text(report, view, top()));
  for (const Diagnostic& warning : warnings_of(report, false)) log("warning: {}", warning.text());
  if (format == Format::kHtml)
    return print(ui::saved_page(ui::to_json_text(ui::view_model_of(report, view))));
  return print(report_json(report, view).dump(2) + "\n");
}

}  // namespace

Subcommand analyze_subcommand() {
  return {"analyze",
          "FILE...",
          "Report on pcap or pcapng files (plain or compressed; - is standard input).",
          "keyheat analyze --format=html incident.pcap >incident.html",
          {"format", "top", "rules", "ports", "exclude_ports", "key_names", "key_secret_file"},
          analyze};
}

}  // namespace keyheat
