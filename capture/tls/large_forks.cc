// A fork holds its process's memory map, which a read of /proc/PID/cmdline needs, so that read waits for it
// and holds up nobody else.
#include "capture/tls/large_forks.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <fstream>

#include "capture/processes.h"

namespace keyheat {
namespace {

// A fork takes 10 to 20 ms for each GiB.
constexpr uint64_t kLargeBytes = 384 << 20;
constexpr size_t kMaxProcesses = 32;
constexpr Nanos kPeriod = 5 * kSecond;

// What is mapped from files is not copied.
uint64_t anonymous_bytes(pid_t pid) {
  uint64_t size = 0;
  uint64_t resident = 0;
  uint64_t from_files = 0;
  std::ifstream(fmt::format("/proc/{}/statm", pid)) >> size >> resident >> from_files;
  return (resident - std::min(resident, from_files)) * static_cast<uint64_t>(getpagesize());
}

}  // namespace

void LargeForks::refresh(Nanos now) {
  if (now < due_at_) return;
  due_at_ = now + kPeriod;
  std::vector<std::pair<uint64_t, pid_t>> large;
  for (const pid_t pid : all_processes()) {
    if (const uint64_t bytes = anonymous_bytes(pid); bytes >= kLargeBytes) large.emplace_back(bytes, pid);
  }
  std::ranges::sort(large, std::greater());
  large.resize(std::min(large.size(), kMaxProcesses));
  auto opened = std::make_shared<std::vector<Descriptor>>();
  for (const auto& [bytes, pid] : large)
    opened->emplace_back(open(fmt::format("/proc/{}/cmdline", pid).c_str(), O_RDONLY | O_CLOEXEC));
  const std::scoped_lock lock(mutex_);
  command_lines_ = std::move(opened);
}

void LargeForks::wait() const {
  std::unique_lock lock(mutex_);
  const auto command_lines = command_lines_;
  lock.unlock();
  for (const Descriptor& file : *command_lines) {
    char first = 0;
    [[maybe_unused]] const ssize_t ignored = pread(file.get(), &first, 1, 0);
  }
}

}  // namespace keyheat
