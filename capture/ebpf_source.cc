// Loads the embedded tap and attaches it through links, which die with the process.
#include <bpf/bpf.h>
#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/utsname.h>

#include <bit>

#include "capture/bpf_object.h"
#include "capture/cgroup.h"
#include "capture/ebpf_feed.h"
#include "capture/privileges.h"
#include "capture/sampling.h"
#include "capture/tls/processes.h"
#include "core/key_name.h"

// From bpf/embed.S.
extern "C" const char keyheat_tap_object[];
extern "C" const uint32_t keyheat_tap_object_bytes;

namespace keyheat {
namespace {

constexpr size_t kRingBytesInAll = 32 << 20;
constexpr size_t kMinRingBytes = 4 << 20;

void unmap_control(tap_control* control) { munmap(control, sizeof *control); }

// Before Linux 5.11, maps count as locked memory. libbpf raises that limit if it may.
bool is_locked_memory_short(std::string_view release) {
  rlimit limit{};
  return release.starts_with("5.10.") && getrlimit(RLIMIT_MEMLOCK, &limit) == 0 &&
         limit.rlim_cur < 4 * kRingBytesInAll;
}

[[noreturn]] void fail(std::string_view step, const LoadResult& result = {errno}) {
  const int code = result.error;
  const std::string missing = missing_capabilities({CAP_BPF, CAP_NET_ADMIN, CAP_PERFMON});
  if (!missing.empty()) {
    throw Failure(Fix{"run as root, grant them, or use --source=pcap"}, "cannot {} the eBPF tap: missing {}",
                  step, missing);
  }
  // libbpf says only that it has no types of the kernel, whatever kept it from reading them.
  if (code == ENOMEM || (code == ESRCH && access("/sys/kernel/btf/vmlinux", R_OK) == 0))
    throw Failure(Fix{"allow the agent 128 MiB"}, "cannot {} the eBPF tap: out of memory", step);
  utsname system{};
  uname(&system);
  if (!result.verifier_log.empty()) {
    throw Failure(
        Fix{"on Linux 5.10 or later that is a fault of keyheat's, so report this text. Meanwhile use "
            "--source=pcap"},
        "the verifier of Linux {} refuses the eBPF tap ({}): {}", system.release, error_text(code),
        result.verifier_log);
  }
  if (code == EPERM || code == EACCES) {
    throw Failure(
        Fix{fmt::format("{}SELinux, a seccomp profile, a user namespace or an exclusive program on the "
                        "cgroup forbids it. Lift that, or use --source=pcap",
                        is_locked_memory_short(system.release)
                            ? "before Linux 5.11 it needs 128 MiB of locked memory (ulimit -l), or "
                              "CAP_SYS_RESOURCE to raise that limit. Otherwise "
                            : "")},
        "cannot {} the eBPF tap: not permitted", step);
  }
  throw Failure(
      Fix{"it needs Linux 5.10 or later with BTF (/sys/kernel/btf/vmlinux). Upgrade, or use --source=pcap"},
      "cannot {} the eBPF tap on Linux {}: {}", step, system.release, error_text(code));
}

// A kernel in lockdown refuses any program that reads a task. The tap then names no programs.
BpfObject load_tap() {
  LoadResult result;
  for (const uint32_t reads_tasks : {1, 0}) {
    BpfObject object = open_bpf_object(keyheat_tap_object, keyheat_tap_object_bytes);
    if (!object) fail("load");
    bpf_map__set_initial_value(bpf_object__find_map_by_name(object.get(), ".rodata.tasks"), &reads_tasks,
                               sizeof reads_tasks);
    result = load_bpf_object(*object);
    if (result.error == 0) return object;
    if (result.verifier_log.empty()) break;
  }
  fail("load", result);
}

class EbpfSource final : public Source {
 public:
  explicit EbpfSource(const SourceOptions& options)
      : cgroup_(open_cgroup(options.cgroup)), object_(load_tap()) {
    configure(options);
    const size_t ring_bytes = std::max(std::bit_floor(kRingBytesInAll / control_->rings), kMinRingBytes);
    while (feeds_.size() < control_->rings) add_ring(std::min(ring_bytes, kRingBytesInAll / 2), 1);
    if (options.tls_weight != 0) probe_tls(options);
    // Replies first, so that no request is seen without its reply.
    const bool serves = options.side == Side::kServer;
    attach(*object_, serves ? "keyheat_egress" : "keyheat_ingress");
    attach(*object_, serves ? "keyheat_ingress" : "keyheat_egress");
  }

  Feed& feed(size_t index) override { return *feeds_[index]; }
  std::string_view name() const override { return "ebpf"; }
  std::string scope() const override { return "cgroup " + escape(cgroup_.path); }
  std::string cgroup_root() const override { return cgroup_.path; }
  void check() const override { cgroup_.check(); }
  void add_warnings(std::vector<Diagnostic>& warnings) const override {
    if (tls_processes_) tls_processes_->add_warnings(warnings);
  }
  std::vector<UnreadTraffic> unread_traffic() const override {
    return shared_.encrypted.unread(monotonic_now());
  }

 private:
  int map(const char* name) const { return bpf_object__find_map_fd_by_name(object_.get(), name); }

  void configure(const SourceOptions& options) {
    void* memory = mmap(nullptr, sizeof(tap_control), PROT_READ | PROT_WRITE, MAP_SHARED, map("control"), 0);
    if (memory == MAP_FAILED) fail("configure");
    control_.reset(static_cast<tap_control*>(memory));
    control_->rings = static_cast<uint32_t>(options.feeds - (options.tls_weight != 0 ? 1 : 0));
    control_->client_side = options.side == Side::kClient ? 1 : 0;
    control_->sample_window_ns = sample_window_ns(options.sample);
    for (size_t number = 0; number <= UINT16_MAX; ++number) {
      const auto port = static_cast<uint16_t>(number);
      if (!options.ports.allows(port)) control_->ports[port] = TAP_PORT_EXCLUDED;
      if (options.ports.expects_redis(port)) control_->ports[port] = TAP_PORT_REDIS;
      control_->counts_tls[port] = options.ports.expects_redis(port) ? 1 : 0;
    }
    shared_.ports = options.ports;
    shared_.has_probes = options.tls_weight != 0;
  }

  void probe_tls(const SourceOptions& options) {
    add_ring(options.tls_weight > 1 ? kMinRingBytes : kRingBytesInAll / 2, options.tls_weight);
    Uprobes& uprobes = uprobes_.emplace(map("control"), map("rings"));
    attach(uprobes.object(), "keyheat_tags");
    tls_processes_.emplace(TlsProcesses::Options{cgroup_.path, options.side,
                                                 sample_window_ns(options.sample / options.tls_weight)},
                           uprobes, shared_.servers, shared_.coverage, control_->dropped[control_->rings]);
  }

  void add_ring(size_t bytes, uint32_t weight) {
    const auto index = static_cast<uint32_t>(feeds_.size());
    const int number =
        bpf_map_create(BPF_MAP_TYPE_RINGBUF, "keyheat_ring", 0, 0, static_cast<uint32_t>(bytes), nullptr);
    Descriptor ring(number);
    if (!ring || bpf_map_update_elem(map("rings"), &index, &number, BPF_ANY) != 0) fail("make a ring for");
    feeds_.push_back(std::make_unique<EbpfFeed>(std::move(ring), index, *control_, shared_, weight));
  }

  void attach(const bpf_object& object, const char* program) {
    links_.emplace_back(bpf_program__attach_cgroup(bpf_object__find_program_by_name(&object, program),
                                                   cgroup_.descriptor.get()));
    if (!links_.back()) fail("attach");
  }

  Cgroup cgroup_;
  BpfObject object_;
  Handle<tap_control, unmap_control> control_;
  EbpfFeed::Shared shared_;
  std::optional<Uprobes> uprobes_;
  std::optional<TlsProcesses> tls_processes_;
  std::vector<std::unique_ptr<EbpfFeed>> feeds_;
  std::vector<Handle<bpf_link, bpf_link__destroy>> links_;
};

}  // namespace

void try_ebpf_tap() { load_tap(); }

std::unique_ptr<Source> open_ebpf_source(const SourceOptions& options) {
  return std::make_unique<EbpfSource>(options);
}

}  // namespace keyheat
