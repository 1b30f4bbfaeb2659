// `keyheat run`: from flags to a running agent.
#include <gflags/gflags.h>
#include <malloc.h>
#include <sched.h>

#include "agent/agent.h"
#include "agent/subcommands.h"
#include "bpf/tap.h"
#include "capture/cgroup.h"
#include "capture/privileges.h"

DEFINE_string(source, "auto",
              "auto, ebpf or pcap. auto is eBPF, or else libpcap with a log line that says why.");
DEFINE_string(cgroup, "",
              "The cgroup v2 directory that the eBPF source watches. By default the host's root.");
DEFINE_string(interface, "any", "The network interface that the pcap source watches.");
DEFINE_string(side, "server",
              "server or client: which end's sockets eBPF watches. client is for managed Redis.");
DEFINE_string(listen, "127.0.0.1:9479", "The HTTP address, as HOST:PORT.");
DEFINE_uint32(workers, 0, "The number of decoding threads, up to 64. 0 is the usable cores, at most 2.");
DEFINE_double(sample, 1, "The share of the time to watch, from 0.01 to 1. Below 1, rates are estimates.");
DEFINE_string(alertmanager, "", "Send findings to this Alertmanager, such as http://alertmanager:9093.");

namespace keyheat {
namespace {

enum SourceChoice : uint8_t { kAuto, kEbpf, kPcap };

size_t default_workers() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 && CPU_COUNT(&cores) > 1 ? 2 : 1;
}

SourceOptions source_options() {
  if (FLAGS_workers > TAP_MAX_RINGS) throw WrongCall("--workers can be at most {}", int{TAP_MAX_RINGS});
  if (!(FLAGS_sample >= 0.01 && FLAGS_sample <= 1))
    throw WrongCall("--sample must be from 0.01 to 1, such as 0.1 for a tenth of the time");
  return {.ports = port_filter(),
          .side = static_cast<Side>(choice("side", FLAGS_side, {"server", "client"})),
          .feeds = FLAGS_workers == 0 ? default_workers() : FLAGS_workers,
          .sample = FLAGS_sample,
          .cgroup = FLAGS_cgroup,
          .interface = FLAGS_interface};
}

// A scope that the user named is never traded for a wider one.
SourceChoice source_choice() {
  const auto chosen = static_cast<SourceChoice>(choice("source", FLAGS_source, {"auto", "ebpf", "pcap"}));
  const bool names_cgroup = !FLAGS_cgroup.empty();
  const bool names_interface = FLAGS_interface != "any";
  if (chosen == kPcap && names_cgroup)
    throw WrongCall("--cgroup confines only the eBPF source; use --interface or --ports with --source=pcap");
  if (chosen == kEbpf && names_interface)
    throw WrongCall("--interface confines only the pcap source; use --cgroup with --source=ebpf");
  if (chosen != kAuto || names_cgroup == names_interface) return chosen;
  return names_cgroup ? kEbpf : kPcap;
}

std::unique_ptr<Source> open_source(SourceChoice chosen, const SourceOptions& options) {
  if (chosen != kAuto) return chosen == kEbpf ? open_ebpf_source(options) : open_pcap_source(options);
  try {
    return open_ebpf_source(options);
  } catch (const ScopeFailure&) {
    throw;
  } catch (const Failure& failure) {
    log("trying libpcap, because eBPF is not available: {}", failure.what());
    return open_pcap_source(options);
  }
}

int run(const Arguments& /*operands*/) {
  // Each HTTP thread would otherwise keep an arena of freed memory.
  mallopt(M_ARENA_MAX, 2);  // NOLINT(concurrency-mt-unsafe): there is one thread so far
  AgentSetup setup{.options = source_options(),
                   .alerts_url = FLAGS_alertmanager.empty() ? "" : alerts_url(FLAGS_alertmanager)};
  const SourceChoice chosen = source_choice();
  Descriptor signals = Agent::catch_signals();
  RulesWatcher watcher(rules_path());
  setup.rules = watcher.load();
  setup.listener = listen_on(FLAGS_listen);
  setup.view = {name_policy(KeyNames::kMasked), true};
  setup.source = open_source(chosen, setup.options);
  drop_capabilities();
  Agent(std::move(setup), watcher, std::move(signals)).run();
  return 0;
}

}  // namespace

Subcommand run_subcommand() {
  return {"run",
          "",
          "Watch this host's Redis traffic, and serve metrics and findings.",
          "sudo keyheat run --listen=0.0.0.0:9479",
          {"source", "cgroup", "interface", "ports", "exclude_ports", "side", "listen", "workers", "rules",
           "key_names", "key_secret_file", "sample", "alertmanager"},
          run};
}

}  // namespace keyheat
