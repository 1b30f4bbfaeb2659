// `keyheat scan`: its flags, its signals and its exit status.
#include <gflags/gflags.h>

#include <csignal>

#include "cli/output.h"
#include "cli/scan_agent.h"
#include "cli/scan_target.h"
#include "cli/settings.h"
#include "cli/subcommands.h"
#include "core/log.h"
#include "core/quantity.h"
#include "scan/report.h"

DECLARE_string(format);
DEFINE_uint64(rate, 20000, "The most keys to look at in a second. 0 is as fast as the server answers.");
DEFINE_bool(replicas, false, "Scan a replica in place of each primary that has one.");

namespace keyheat {
namespace {

struct ScanFormat {
  std::string (*render)(const ScanReport& report);
  KeyNames names;  // By default. A page is made to be passed on, and metrics to be stored.
};

ScanFormat scan_format() {
  constexpr auto kFormats = std::to_array<ScanFormat>({{scan_text, KeyNames::kFull},
                                                       {scan_json, KeyNames::kFull},
                                                       {scan_html, KeyNames::kMasked},
                                                       {scan_metrics, KeyNames::kMasked}});
  return kFormats[choice("format", FLAGS_format, {"table", "json", "html", "prometheus"})];
}

volatile std::sig_atomic_t caught_signal = 0;

// A wait for a server, or for the rate, ends at a signal even with SA_RESTART. Printing the result does not.
void catch_signals() {
  struct sigaction action{};
  action.sa_handler = [](int number) { caught_signal = number; };
  action.sa_flags = SA_RESTART;
  for (const int number : {SIGINT, SIGTERM}) sigaction(number, &action, nullptr);
  (void)std::signal(SIGPIPE, SIG_IGN);
}

ScanOptions options_of(const Arguments& operands) {
  if (operands.size() > 1)
    throw UsageError("`keyheat scan` takes one address; it finds a cluster's other shards by itself");
  ScanOptions options = scan_of(operands.front());
  options.target.is_cancelled = [] { return caught_signal != 0; };
  options.rules = rules();
  options.keys_per_second = static_cast<double>(FLAGS_rate);
  options.top = top();
  options.prefers_replicas = FLAGS_replicas;
  return options;
}

int run_scan(const Arguments& operands) {
  const ScanFormat format = scan_format();
  ScanOptions options = options_of(operands);
  View view{name_policy(format.names)};
  // Before the scan, so that a wrong address costs nothing.
  const std::optional<TrafficSources> sources = traffic_sources();
  std::optional<ProgressBar> bar;
  options.on_progress = [&](uint64_t done, uint64_t total) {
    (bar ? *bar : bar.emplace(count_text)).update(done, total);
  };
  options.on_note = [&](const std::string& note) {
    bar.reset();
    log("note: {}", note);
  };
  catch_signals();
  ScanResult result = scan(options);
  bar.reset();
  std::optional<Traffic> traffic = sources ? std::optional(join_traffic(*sources, result)) : std::nullopt;
  const ScanReport report(std::move(result), std::move(traffic), std::move(view), top());
  print(format.render(report));
  for (const Remark& remark : report.remarks) {
    if (remark.is_warning() && format.render != scan_text) log("warning: {}", remark.text);
  }
  for (const std::string& failure : report.result.caveats.failures)
    log("the scan is incomplete: {}", failure);
  if (!report.result.is_partial()) return 0;
  return caught_signal != 0 ? 128 + caught_signal : 1;
}

}  // namespace

Subcommand scan_subcommand() {
  return {"scan",
          "[redis://]HOST:PORT",
          "Show what holds a server's or cluster's memory: patterns, TTLs and big keys.",
          "REDISCLI_AUTH=secret keyheat scan cache.internal:6379",
          with_target_flags({"format", "top", "rules", "rate", "replicas", "agent", "agent_servers",
                             "key_names", "key_secret_file"}),
          run_scan};
}

}  // namespace keyheat
