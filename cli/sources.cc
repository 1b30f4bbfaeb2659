// From flags to an open source.
#include "cli/sources.h"

#include <gflags/gflags.h>
#include <sched.h>

#include "bpf/tap.h"
#include "capture/cgroup.h"
#include "capture/dpdk/source.h"
#include "cli/settings.h"
#include "core/log.h"

DEFINE_string(source, "auto",
              "auto, ebpf, pcap or dpdk. auto is eBPF, or else libpcap with a log line that says why.");
DEFINE_string(cgroup, "",
              "The cgroup v2 directory that the eBPF source watches. By default the host's root.");
DEFINE_string(interface, "any", "The network interface that the pcap source watches.");
DEFINE_string(side, "server",
              "server or client: which end's sockets eBPF watches. client is for managed Redis.");
DEFINE_uint32(workers, 0, "The number of decoding threads, up to 64. 0 is the usable cores, at most 2.");
DEFINE_double(sample, 1, "The share of the time to watch, from 0.01 to 1. Below 1, rates are estimates.");
DEFINE_string(dpdk_device, "",
              "The one device that the dpdk source takes: a PCI address, or a virtual device such as "
              "net_af_packet0,iface=eth1.");
DEFINE_string(dpdk_args, "", "More arguments for DPDK's environment layer, with spaces between.");
DEFINE_bool(tls, false,
            "Read Redis traffic inside OpenSSL, Node.js and Go, in short sample windows unless --sample is "
            "given. Needs eBPF "
            "and Linux 6.6.");

namespace keyheat {
namespace {

// Keeps what the probes add to Redis under 5%.
constexpr uint32_t kTlsWeight = 25;

enum SourceChoice : uint8_t { kAuto, kEbpf, kPcap, kDpdk };

size_t default_workers() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 && CPU_COUNT(&cores) > 1 ? 2 : 1;
}

// A scope that the user named is never traded for a wider one.
SourceChoice source_choice() {
  const auto chosen =
      static_cast<SourceChoice>(choice("source", FLAGS_source, {"auto", "ebpf", "pcap", "dpdk"}));
  const bool names_cgroup = !FLAGS_cgroup.empty();
  const bool names_interface = FLAGS_interface != "any";
  if (chosen == kPcap && names_cgroup)
    throw UsageError("--cgroup confines only the eBPF source; use --interface or --ports with --source=pcap");
  if (chosen == kEbpf && names_interface)
    throw UsageError("--interface confines only the pcap source; use --cgroup with --source=ebpf");
  if ((chosen == kDpdk) == FLAGS_dpdk_device.empty() ||
      (chosen == kDpdk && (names_cgroup || names_interface)))
    throw UsageError(
        "--source=dpdk takes its scope from --dpdk-device, such as 0000:3b:00.1, and no other source does");
  if (FLAGS_tls && (chosen > kEbpf || names_interface))
    throw UsageError("--tls works only with the eBPF source, on the host of the server or the client");
  if (FLAGS_tls) return kEbpf;
  if (chosen != kAuto || names_cgroup == names_interface) return chosen;
  return names_cgroup ? kEbpf : kPcap;
}

}  // namespace

std::vector<const char*> with_source_flags(std::initializer_list<const char*> others) {
  std::vector flags{"source",  "cgroup", "interface", "ports",       "exclude_ports", "side",
                    "workers", "sample", "tls",       "dpdk_device", "dpdk_args"};
  flags.insert(flags.end(), others);
  return flags;
}

SourceOptions source_options() {
  if (FLAGS_workers > TAP_MAX_WORKERS) throw UsageError("--workers can be at most {}", int{TAP_MAX_WORKERS});
  if (!(FLAGS_sample >= 0.01 && FLAGS_sample <= 1))
    throw UsageError("--sample must be from 0.01 to 1, such as 0.1 for a tenth of the time");
  source_choice();
  const uint32_t tls_weight = gflags::GetCommandLineFlagInfoOrDie("sample").is_default ? kTlsWeight : 1;
  return {.ports = port_filter(),
          .side = static_cast<Side>(choice("side", FLAGS_side, {"server", "client"})),
          .feeds = (FLAGS_workers == 0 ? default_workers() : FLAGS_workers) + (FLAGS_tls ? 1 : 0),
          .is_default_feeds = FLAGS_workers == 0,
          .sample = FLAGS_sample,
          .tls_weight = FLAGS_tls ? tls_weight : 0,
          .cgroup = FLAGS_cgroup,
          .interface = FLAGS_interface};
}

std::unique_ptr<Source> open_source(const SourceOptions& options) {
  const SourceChoice chosen = source_choice();
  if (chosen == kDpdk)
    return open_dpdk_source(options,
                            {FLAGS_dpdk_device, absl::StrSplit(FLAGS_dpdk_args, ' ', absl::SkipEmpty())});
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

}  // namespace keyheat
