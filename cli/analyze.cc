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
#include "ui/board.h"
#include "ui/page.h"

namespace keyheat {
namespace {

// Notes the capture's span on the way to the worker.
struct Timed final : SegmentSink {
  explicit Timed(Worker& next) : worker(next) {}

  void on_segment(const Segment& segment) override {
    if (first == 0) first = segment.time;
    last = segment.time;
    worker.on_segment(segment);
  }

  Worker& worker;
  Nanos first = 0;
  Nanos last = 0;
};

Report analyse(const Arguments& paths, const PortFilter& ports, bool with_timeline) {
  Hub hub({.analysis = {.keeps_timeline = with_timeline}, .rules = rules()});
  SourceHints no_hints;
  Worker worker(hub, 0, ports, no_hints);
  Timed timed(worker);
  ProgressBar bar(size_text);
  std::vector<std::string> warnings = read_capture_files(
      paths, timed, worker.health(), [&](uint64_t done, uint64_t total) { bar.update(done, total); });
  const Nanos end = worker.finish();
  Report report = hub.call([&](Analysis& analysis) {
    analysis.on_tick({hub.evaluated_until(), end}, true);
    return analysis.report({top(), with_timeline});
  });
  report.connections = hub.connections();
  report.source = "file";
  report.from = timed.first;
  report.to = std::max(timed.first, timed.last);
  report.warnings = std::move(warnings);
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
  Report report = analyse(paths, ports, format == Format::kHtml);
  if (format == Format::kTable) return print(report_text(report, view, top()));
  for (const std::string& warning : warnings_of(report, false)) log("warning: {}", warning);
  if (format == Format::kHtml) return print(ui::saved_page(ui::board_text(std::move(report), view)));
  return print(report_json(report, view).dump(2) + "\n");
}

}  // namespace

Subcommand analyze_subcommand() {
  return {"analyze",
          "FILE...",
          "Report on pcap or pcapng files (plain or gzip; - is standard input).",
          "keyheat analyze --format=html incident.pcap >incident.html",
          {"format", "top", "rules", "ports", "exclude_ports", "key_names", "key_secret_file"},
          analyze};
}

}  // namespace keyheat
