// Multi-uprobe links, which take all of a library's places at once and need no perf event.
#include "capture/tls/uprobes.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include <array>

#include "core/failure.h"

// From bpf/embed.S.
extern "C" const char keyheat_tls_object[];
extern "C" const uint32_t keyheat_tls_object_bytes;

namespace keyheat {
namespace {

// Of Linux 6.6, which Debian 12's headers and libbpf predate.
constexpr uint32_t kUprobeMulti = 48;
constexpr uint32_t kOnReturn = 1;
struct LinkRequest {
  int program;
  uint32_t target = 0;
  uint32_t attach_type = kUprobeMulti;
  uint32_t link_flags = 0;
  const char* path;
  const uint64_t* offsets;
  const uint64_t* reference_counters = nullptr;
  const uint64_t* cookies;
  uint32_t count;
  uint32_t flags;
  pid_t pid;
  uint32_t padding = 0;
};

constexpr size_t kMaxUnlinking = 4 * TLS_SLOTS;

[[noreturn]] void refuse(std::string_view why) {
  utsname system{};
  uname(&system);
  throw Failure(Fix{"upgrade the kernel, or leave --tls out"}, "cannot use --tls on Linux {}: {}",
                system.release, why);
}

// Allows only what the test itself needs, as a container's profile forbids what it has not heard of.
bool confine() {
  constexpr std::array<sock_filter, 6> kFilter{{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_read, 3, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getppid, 2, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 1, 0),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  }};
  std::array filter = kFilter;
  const sock_fprog program{filter.size(), filter.data()};
  return prctl(PR_SET_DUMPABLE, 0) == 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

std::shared_ptr<ProbedFile> own_code_at(const void* function) {
  const auto address = reinterpret_cast<uint64_t>(function);
  for (const Mapping& mapping : code_mappings(getpid())) {
    if (address < mapping.start || address >= mapping.end) continue;
    return std::make_shared<ProbedFile>(
        ProbedFile{Descriptor(open(mapping.path.c_str(), O_RDONLY | O_CLOEXEC)),
                   {{address - mapping.start + mapping.offset, 0}}});
  }
  throw Failure(Fix{"mount it"}, "cannot use --tls: /proc is not that of this process's PID namespace");
}

}  // namespace

void Uprobes::unmap(tls_slots* slots) { munmap(slots, sizeof *slots); }

Uprobes::Uprobes(int control_map, int rings_map)
    : object_(open_bpf_object(keyheat_tls_object, keyheat_tls_object_bytes)) {
  const auto map = [&](const char* name) { return bpf_object__find_map_by_name(object_.get(), name); };
  for (bpf_program* program = nullptr;
       object_ && (program = bpf_object__next_program(object_.get(), program)) != nullptr;)
    if (bpf_program__type(program) == BPF_PROG_TYPE_KPROBE)
      bpf_program__set_expected_attach_type(program, static_cast<bpf_attach_type>(kUprobeMulti));
  if (!object_ || bpf_map__reuse_fd(map("control"), control_map) != 0 ||
      bpf_map__reuse_fd(map("rings"), rings_map) != 0)
    throw Failure("cannot open the TLS probes: {}", error_text(errno));
  if (const auto [error, log] = load_bpf_object(*object_); error != 0) {
    refuse(fmt::format("its programs do not load ({}{}{}); it needs Linux 6.6 with uprobes",
                       error_text(error), log.empty() ? "" : ": ", log));
  }
  void* memory =
      mmap(nullptr, sizeof(tls_slots), PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(map("slots")), 0);
  if (memory == MAP_FAILED) throw Failure("cannot map the TLS probes' state: {}", error_text(errno));
  slots_.reset(static_cast<tls_slots*>(memory));
  try_return_probe();
}

// Some kernels kill a process under seccomp at its first return probe, and some tie a link to one thread. So
// the first process to be probed is a confined child.
void Uprobes::try_return_probe() {
  pid_t (*volatile const probed)() = getppid;
  Target target{.library = own_code_at(reinterpret_cast<const void*>(probed))};
  std::array<int, 2> ends{};
  target.pid = pipe2(ends.data(), O_CLOEXEC) == 0 ? fork() : -1;
  if (target.pid < 0) throw Failure("cannot start a process to try the TLS probes on: {}", error_text(errno));
  if (target.pid == 0) {
    close(ends[1]);
    char ignored = 0;
    const bool is_confined = confine();
    syscall(SYS_read, ends[0], &ignored, 1);
    probed();
    syscall(SYS_exit_group, is_confined ? 0 : 1);
  }
  Descriptor test_probe = link(Program::kReturn, target, false);
  const int code = errno;
  for (const int end : ends) close(end);
  int status = 0;
  waitpid(target.pid, &status, 0);
  if (!test_probe && code == EPERM)
    throw Failure(Fix{"grant CAP_PERFMON, or on some kernels CAP_SYS_ADMIN"},
                  "cannot use --tls: uprobes are not permitted");
  if (!test_probe) refuse(fmt::format("it needs the multi-uprobe links of Linux 6.6 ({})", error_text(code)));
  if (status != 0) refuse("a return probe killed a process under seccomp, as it would Redis in a container");
  if (std::exchange(slot(0).returns, 0) == 0) refuse("a return probe did not fire");
  // The fix for threads (6.6.35, 6.9.5) also made a negative id invalid, where before it was only not found.
  target.pid = -1;
  if (link(Program::kReturn, target, false) || errno != EINVAL)
    refuse("its probes would miss all threads of a process but the first");
  unlink(std::move(test_probe));
}

Descriptor Uprobes::link(Program program, const Target& target, bool whole_lives) const {
  constexpr std::array kNames{"keyheat_detect", "keyheat_call", "keyheat_return"};
  std::vector<uint64_t> offsets;
  std::vector<uint64_t> cookies;
  for (const auto& [offset, kind, receiver_at] : target.library->points) {
    const bool moves_text = (kind & (TLS_OPENS | TLS_FREES)) == 0;
    const bool is_wanted = program == Program::kDetection
                               ? moves_text && (kind & TLS_WRITES) != 0
                               : moves_text || (program == Program::kCall && whole_lives);
    if (!is_wanted) continue;
    offsets.push_back(offset);
    cookies.push_back(tls_cookie{
        .of = {kind, static_cast<uint8_t>(target.slot), receiver_at, static_cast<uint32_t>(target.pid)}}
                          .word);
  }
  const std::string path = fmt::format("/proc/self/fd/{}", target.library->file.get());
  const char* name = kNames[static_cast<size_t>(program)];
  const LinkRequest request{.program = bpf_program__fd(bpf_object__find_program_by_name(object_.get(), name)),
                            .path = path.c_str(),
                            .offsets = offsets.data(),
                            .cookies = cookies.data(),
                            .count = static_cast<uint32_t>(offsets.size()),
                            .flags = program == Program::kReturn ? kOnReturn : 0,
                            .pid = target.pid};
  large_forks_.wait();
  return Descriptor(static_cast<int>(syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof request)));
}

void Uprobes::unlink(Descriptor link) {
  if (!link) return;
  // If no thread can be had, it is closed here after all.
  std::future<void> done = std::async(
      std::launch::async | std::launch::deferred, [this](Descriptor /*closed*/) { large_forks_.wait(); },
      std::move(link));
  const std::scoped_lock lock(mutex_);
  unlinking_.push_back(std::move(done));
  while (!unlinking_.empty() &&
         (unlinking_.size() > kMaxUnlinking ||
          unlinking_.front().wait_for(std::chrono::seconds(0)) != std::future_status::timeout))
    unlinking_.pop_front();
}

}  // namespace keyheat
