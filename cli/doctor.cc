// `keyheat doctor`: does what `run` would do with the same flags, and says what stands in its way.
#include <linux/capability.h>
#include <sys/utsname.h>

#include <future>

#include "agent/own_capture.h"
#include "capture/cgroup.h"
#include "capture/privileges.h"
#include "cli/output.h"
#include "cli/server_processes.h"
#include "cli/settings.h"
#include "cli/sources.h"
#include "cli/subcommands.h"
#include "core/ascii.h"
#include "core/key_name.h"
#include "core/quantity.h"
#include "exporter/text_layout.h"
#include "exporter/view.h"

namespace keyheat {
namespace {

class Checkup {
 public:
  enum Status : uint8_t { kOk, kWarn, kFail };

  void add(Status status, std::string_view check, std::string_view result, std::string_view fix = "") {
    constexpr std::array kNames{"ok", "warn", "FAIL"};
    ++counts_[status];
    print(fmt::format("{:<6}{:<14}{}\n", kNames[status], check, result));
    if (!fix.empty())
      print(fmt::format("{:<20}fix: {}\n", "", fmt::join(wrapped(fix, 75), "\n" + std::string(25, ' '))));
  }

  void add(Status status, std::string_view check, const Diagnostic& diagnostic) {
    add(status, check, diagnostic.cause, diagnostic.fix);
  }

  // Returns the exit status.
  int finish() const {
    print(fmt::format("\n{} passed, {} to look at, {} failed.\n", counts_[kOk], counts_[kWarn],
                      counts_[kFail]));
    return counts_[kFail] == 0 ? 0 : 1;
  }

 private:
  std::array<size_t, 3> counts_{};
};

// Vendors patch old kernels, so only loading the tap tells. `unmet` is the status of a need of eBPF that is
// not met.
void check_kernel(Checkup& checkup, Checkup::Status unmet, bool runs_tap) {
  utsname system{};
  uname(&system);
  const std::string kernel = "Linux " + escape(system.release);
  if (access("/sys/kernel/btf/vmlinux", F_OK) != 0) {
    return checkup.add(unmet, "kernel", kernel + ", without BTF",
                       "eBPF needs /sys/kernel/btf/vmlinux; use a kernel that has it, or --source=pcap");
  }
  if (!missing_capabilities({CAP_BPF, CAP_NET_ADMIN, CAP_PERFMON}).empty()) {
    return checkup.add(Checkup::kWarn, "kernel", kernel + ", on which the eBPF tap could not be tried",
                       "grant the capabilities below");
  }
  try {
    if (!runs_tap) try_ebpf_tap();
    checkup.add(Checkup::kOk, "kernel", kernel + " loads the eBPF tap");
  } catch (const Failure& failure) {
    checkup.add(unmet, "kernel", failure.diagnostic());
  }
}

// Returns its path, if it can be watched.
std::string check_cgroup(Checkup& checkup, const std::string& named, Checkup::Status unmet) {
  try {
    const std::string path = open_cgroup(named).path;
    checkup.add(Checkup::kOk, "cgroup",
                escape(path) + (named.empty() ? " is the root of cgroup v2, in the host's cgroup namespace"
                                              : " is a cgroup v2 directory"));
    return path;
  } catch (const Failure& failure) {
    checkup.add(unmet, "cgroup", failure.diagnostic());
    return "";
  }
}

void check_capabilities(Checkup& checkup, Checkup::Status unmet) {
  const std::string for_ebpf = missing_capabilities({CAP_BPF, CAP_NET_ADMIN, CAP_PERFMON});
  const std::string for_pcap = missing_capabilities({CAP_NET_RAW});
  const auto needs = [](const std::string& missing) {
    return missing.empty() ? "has all it needs" : "lacks " + missing;
  };
  const std::string result = fmt::format("eBPF {}; libpcap {}", needs(for_ebpf), needs(for_pcap));
  if (for_ebpf.empty()) return checkup.add(Checkup::kOk, "capabilities", result);
  checkup.add(unmet, "capabilities", result,
              "run as root, or grant them: `setcap cap_bpf,cap_net_admin,cap_perfmon+ep` on the binary, or "
              "securityContext.capabilities.add in a pod");
}

void check_rules(Checkup& checkup) {
  try {
    const size_t count = rules().base->rules.size();
    checkup.add(Checkup::kOk, "rules",
                rules_path().empty()
                    ? "built in"
                    : fmt::format("{} is valid, with {} of your own", escape(rules_path()), count));
  } catch (const Failure& failure) {
    checkup.add(Checkup::kFail, "rules", failure.what(),
                "correct the file, or leave out --rules for the built-in ones");
  }
}

uint16_t port_of(std::string_view label) {
  label = label.substr(0, label.find('#'));
  return parse_number<uint16_t>(label.substr(label.rfind(':') + 1)).value_or(0);
}

Report watch(const SourceOptions& options, std::unique_ptr<Source> source) {
  // On a thread of its own, since a second watch needs the capabilities to open its source.
  const auto without_capabilities = [&] {
    drop_capabilities();
    OwnCapture capture(options, std::move(source), {});
    capture.watch_for(watch_duration());
    return *capture.report({0});
  };
  return std::async(std::launch::async, without_capabilities).get();
}

void check_servers(Checkup& checkup, const Report& report, std::set<uint16_t>& silent_ports) {
  for (const ServerSummary& server : report.servers) {
    silent_ports.erase(port_of(server.label));
    if (server.commands == 0) continue;
    checkup.add(
        Checkup::kOk, "server",
        fmt::format("{}: {} commands seen", server.label, count_text(static_cast<double>(server.commands))));
  }
  bool misses_tls = false;
  for (const Diagnostic& warning : warnings_of(report, true)) {
    constexpr std::array kChecks{"capture", "server", "TLS"};
    checkup.add(Checkup::kWarn, kChecks[static_cast<size_t>(warning.topic)], warning);
    misses_tls = misses_tls || warning.topic == Diagnostic::Topic::kTls;
  }
  if (!misses_tls) checkup.add(Checkup::kOk, "TLS", "nothing unreadable was seen on a Redis port");
}

// TLS is told apart only on ports that are known to be Redis's, so the silent ones get a watch of their own.
void check_traffic(Checkup& checkup, SourceOptions options, std::unique_ptr<Source> source,
                   const std::vector<ServerProcess>& processes) {
  std::set<uint16_t> silent;
  for (const ServerProcess& process : processes) silent.insert(process.ports.begin(), process.ports.end());
  Report report = watch(options, std::move(source));
  std::bitset<65536> unexpected;
  for (const uint16_t port : silent)
    unexpected[port] = options.ports.allows(port) && !options.ports.expects_redis(port);
  for (const ServerSummary& server : report.servers) unexpected[port_of(server.label)] = false;
  const PortFilter ports = options.ports;
  if (unexpected.any()) {
    options.ports = {.only = unexpected, .restricted = true};
    std::ranges::move(watch(options, open_source(options)).servers, std::back_inserter(report.servers));
  }
  check_servers(checkup, report, silent);
  for (const uint16_t port : silent) {
    const bool is_watched = ports.allows(port);
    checkup.add(
        Checkup::kWarn, "server",
        fmt::format("a server listens on port {}, {}", port,
                    is_watched ? "but no command to it was seen" : "which is not watched"),
        is_watched
            ? "if it is idle, send it one or raise --duration; if it is busy, check --interface or --cgroup"
            : "add it to --ports, or take it out of --exclude-ports");
  }
}

void check_unix_sockets(Checkup& checkup, const std::vector<ServerProcess>& processes) {
  bool has_any = false;
  for (const ServerProcess& process : processes) {
    for (const std::string& path : process.unix_sockets) {
      has_any = true;
      checkup.add(Checkup::kWarn, "Unix socket",
                  fmt::format("{} also listens on {}, where nothing is seen", process.name, path),
                  "have its clients connect over TCP; loopback will do");
    }
  }
  if (has_any) return;
  const bool has_looked =
      std::ranges::any_of(processes, [](const ServerProcess& process) { return !process.ports.empty(); });
  checkup.add(
      Checkup::kOk, "Unix socket",
      has_looked ? "no server listens on one" : "none was found, but no server process is visible from here");
}

int doctor(const Arguments& /*operands*/) {
  const SourceOptions options = source_options();
  watch_duration();
  std::unique_ptr<Source> source;
  Diagnostic refusal;
  try {
    source = open_source(options);
  } catch (const Failure& failure) {
    refusal = failure.diagnostic();
  }
  Checkup checkup;
  const Checkup::Status unmet = source ? Checkup::kWarn : Checkup::kFail;
  check_kernel(checkup, unmet, source && source->name() == "ebpf");
  const std::string cgroup = check_cgroup(checkup, options.cgroup, unmet);
  check_capabilities(checkup, unmet);
  check_rules(checkup);
  if (!source) {
    checkup.add(Checkup::kFail, "capture", refusal);
    return checkup.finish();
  }
  checkup.add(
      Checkup::kOk, "capture",
      fmt::format("{} watches {} on the {} side", source->name(), source->scope(), side_name(options.side)));
  std::vector<ServerProcess> processes;
  // A mirror port shows other hosts' servers.
  if (options.side == Side::kServer && source->name() != "dpdk")
    processes = server_processes(source->name() == "ebpf" ? cgroup : "");
  check_traffic(checkup, options, std::move(source), processes);
  check_unix_sockets(checkup, processes);
  return checkup.finish();
}

}  // namespace

Subcommand doctor_subcommand() {
  return {"doctor",
          "",
          "Check the kernel, privileges, rules and visible servers, and name each fix.",
          "sudo keyheat doctor --rules=rules.yaml",
          with_source_flags({"rules", "duration"}),
          doctor};
}

}  // namespace keyheat
