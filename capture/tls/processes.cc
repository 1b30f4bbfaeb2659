// A Redis or Valkey server is probed at once, and so is a process with TLS on a Redis port. Any other with a
// TLS library gets brief protocol detection, a few at a time.
#include "capture/tls/processes.h"

#include <linux/capability.h>
#include <sys/stat.h>

#include <algorithm>

#include "capture/privileges.h"
#include "capture/processes.h"
#include "core/failure.h"
#include "core/key_name.h"

namespace keyheat {
namespace {

constexpr Nanos kStep = 20 * kMillisecond;
constexpr Nanos kMinListPeriod = 100 * kMillisecond;
constexpr Nanos kListCostShare = 200;  // Listing takes at most one part in this many of the time.
constexpr size_t kMaxDetections = 8;
constexpr Nanos kDetectionLength = kSecond;
constexpr uint32_t kEnoughForeignWrites = 200;
constexpr Nanos kPauseAfterDetection = 4 * kSecond;
constexpr Nanos kMaxPause = 30 * kSecond;

}  // namespace

TlsProcesses::TlsProcesses(Options options, Uprobes& uprobes, TlsServers& servers, TlsCoverage& coverage,
                           __u64& missed)
    : options_(std::move(options)),
      uprobes_(uprobes),
      servers_(servers),
      coverage_(coverage),
      missed_(missed) {
  std::promise<void> started;
  std::future<void> first_step = started.get_future();
  thread_ = std::jthread([this, started = std::move(started)](const std::stop_token& stop) mutable {
    try {
      // Some kernels ask for the last two at each link, and the library of an upgraded package needs one.
      drop_capabilities({CAP_SYS_PTRACE, CAP_DAC_READ_SEARCH, CAP_CHECKPOINT_RESTORE, CAP_BPF, CAP_PERFMON});
      list_processes();
      step(monotonic_now());
      started.set_value();
    } catch (...) {
      return started.set_exception(std::current_exception());
    }
    try {
      run(stop);
    } catch (const std::exception& error) {
      const std::scoped_lock lock(mutex_);
      warnings_ = {{fmt::format("--tls has stopped looking for processes: {}", error.what()),
                    "restart the agent", Diagnostic::Topic::kTls}};
    }
  });
  first_step.get();
}

void TlsProcesses::add_warnings(std::vector<Diagnostic>& warnings) const {
  const std::scoped_lock lock(mutex_);
  warnings.insert(warnings.end(), warnings_.begin(), warnings_.end());
}

void TlsProcesses::run(const std::stop_token& stop) {
  for (Nanos list_at = 0; !stop.stop_requested();) {
    const Nanos now = monotonic_now();
    if (now >= list_at) {
      const Nanos cpu = read_clock(CLOCK_THREAD_CPUTIME_ID);
      list_processes();
      list_at = now + std::max(kMinListPeriod, kListCostShare * (read_clock(CLOCK_THREAD_CPUTIME_ID) - cpu));
    }
    std::this_thread::sleep_for(std::chrono::nanoseconds(step(now) ? kStep : kMinListPeriod));
  }
  for (auto& [pid, process] : processes_) release(process);
}

void TlsProcesses::list_processes() {
  uprobes_.large_forks().refresh(monotonic_now());
  std::set<pid_t> living = processes_under(options_.cgroup);
  sees_all_ = living.erase(0) == 0;
  living.erase(getpid());
  for (const pid_t pid : living) processes_[pid];
  for (auto entry = processes_.begin(); entry != processes_.end();) {
    auto& [pid, process] = *entry;
    struct stat status{};
    const bool lives = living.contains(pid);
    if (lives) stat(fmt::format("/proc/{}/exe", pid).c_str(), &status);
    const std::pair program(status.st_dev, status.st_ino);
    if (!lives || program != process.program) {
      if (process.sampler) servers_.forget(pid);
      release(process);
      process = {.program = program};
    }
    entry = lives ? std::next(entry) : processes_.erase(entry);
  }
}

bool TlsProcesses::step(Nanos now) {
  for (const pid_t pid : coverage_.take_unprobed()) {
    const auto found = processes_.find(pid);
    if (found == processes_.end() || std::exchange(found->second.uses_redis_port, true)) continue;
    if (!found->second.sampler) release(found->second);
    found->second.due_at = found->second.pause = 0;
  }
  std::vector<std::pair<Nanos, pid_t>> due;
  for (auto& [pid, process] : processes_) {
    if (process.target.library) evaluate(process, now);
    if (!process.target.library && now >= process.due_at) due.emplace_back(process.due_at, pid);
  }
  std::ranges::sort(due);
  for (const auto& [due_at, pid] : due) start(pid, processes_[pid], now);

  std::vector<Diagnostic> warnings;
  if (!sees_all_)
    warnings.push_back({"--tls cannot see the processes of other PID namespaces",
                        "give the agent the host's (hostPID)", Diagnostic::Topic::kTls});
  const auto has_problem = [](const auto& entry) { return !entry.second.problem.cause.empty(); };
  if (const auto first = std::ranges::find_if(processes_, has_problem); first != processes_.end()) {
    warnings.push_back({fmt::format("--tls cannot probe {} processes, such as {}: {}",
                                    std::ranges::count_if(processes_, has_problem), first->first,
                                    first->second.problem.cause),
                        first->second.problem.fix, Diagnostic::Topic::kTls});
  }
  const std::scoped_lock lock(mutex_);
  warnings_ = std::move(warnings);
  return detections_ > 0;
}

void TlsProcesses::start(pid_t pid, Process& process, Nanos now) {
  const std::string name = process_name(pid);
  const bool is_known = process.uses_redis_port || (options_.side == Side::kServer && is_server_name(name));
  if (!is_known && detections_ >= kMaxDetections) return;
  // It may yet load OpenSSL.
  process.pause = std::clamp(2 * process.pause, kMinListPeriod / 2, kMaxPause);
  process.due_at = now + process.pause;
  try {
    process.problem = {};
    std::shared_ptr<const ProbedFile> library = libraries_.of_process(pid);
    if (!library) return;
    size_t slot = 0;
    while (slot < taken_.size() && taken_[slot]) ++slot;
    if (slot == taken_.size()) {
      process.problem = {fmt::format("{} are probed already", taken_.size()), "narrow --cgroup"};
      return;
    }
    shared(uprobes_.slot(slot).foreign_writes) = 0;
    shared(uprobes_.slot(slot).speaker) = 0;
    Uprobes::Target target{pid, slot, std::move(library)};
    // A known server gets the detection probe too, which tells its port however rarely it is used.
    process.detection = uprobes_.link(Uprobes::Program::kDetection, target, false);
    if (!process.detection && errno == ESRCH) return;
    if (!process.detection) throw Failure("{}", error_text(errno));
    process.target = std::move(target);
    taken_.set(slot);
    process.detection_until = is_known ? 0 : now + kDetectionLength;
    detections_ += is_known ? 0 : 1;
    if (is_known) start_sampling(process);
  } catch (const std::exception& error) {
    process.problem = {fmt::format("{} ({})", escape(name), error.what()),
                       "grant CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH, lift any AppArmor profile from the "
                       "agent, and restart the process if its OpenSSL was replaced"};
  }
}

void TlsProcesses::evaluate(Process& process, Nanos now) {
  tls_slot& slot = uprobes_.slot(process.target.slot);
  const auto speaker = static_cast<pid_t>(shared(slot.speaker).load());
  const bool speaks = speaker != 0;
  if (speaks && std::exchange(process.speaker, speaker) == 0) coverage_.on_speaks(speaker);
  if (!process.detection) return;
  const bool is_foreign = shared(slot.foreign_writes) >= kEnoughForeignWrites;
  if (!speaks && !is_foreign && (process.detection_until == 0 || now < process.detection_until)) return;
  end_detection(process);
  if (process.sampler) return;
  if (speaks) {
    start_sampling(process);
  } else {
    release(process);
    process.due_at = now + (is_foreign ? kMaxPause : kPauseAfterDetection);
  }
}

void TlsProcesses::start_sampling(Process& process) {
  process.sampler = std::make_unique<TlsSampler>(uprobes_, process.target, options_.window, missed_);
  coverage_.on_probed(process.target.pid);
}

void TlsProcesses::end_detection(Process& process) {
  uprobes_.unlink(std::move(process.detection));
  if (std::exchange(process.detection_until, 0) != 0) --detections_;
}

void TlsProcesses::release(Process& process) {
  end_detection(process);
  if (process.sampler) coverage_.forget(process.target.pid);
  if (process.speaker != 0) coverage_.forget(std::exchange(process.speaker, 0));
  process.sampler.reset();
  if (process.target.library) taken_.reset(process.target.slot);
  process.target = {};
}

}  // namespace keyheat
