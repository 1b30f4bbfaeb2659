// Finding and probing a process takes a moment, which is no cause for a warning.
#include "capture/tls/coverage.h"

#include <utility>

namespace keyheat {
namespace {

constexpr size_t kMaxEntries = 8192;
// It is given to a program and not to each process, or a stream of short-lived ones would never show.
constexpr Nanos kTimeToFind = kSecond;
// A probed process may have made only handshakes so far. Past both of these, it uses some other library.
constexpr Nanos kTimeToSpeak = 3 * kSecond;
constexpr uint64_t kBytesToSpeak = 64 << 10;

}  // namespace

bool TlsCoverage::is_read(pid_t pid, uint64_t program, uint64_t bytes, Nanos now) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = probed_.find(pid); found != probed_.end()) {
    Probed& process = found->second;
    if (process.silent_since == 0) process.silent_since = now;
    process.silent_bytes += bytes;
    return process.speaks || now - process.silent_since < kTimeToSpeak ||
           process.silent_bytes < kBytesToSpeak;
  }
  if (pid != 0 && unprobed_.size() < kMaxEntries) unprobed_.insert(pid);
  if (first_seen_.size() >= kMaxEntries) first_seen_.clear();
  return now - first_seen_.try_emplace(program, now).first->second < kTimeToFind;
}

std::set<pid_t> TlsCoverage::take_unprobed() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(unprobed_, {});
}

void TlsCoverage::on_probed(pid_t pid) {
  const std::scoped_lock lock(mutex_);
  probed_[pid];
}

void TlsCoverage::on_speaks(pid_t pid) {
  const std::scoped_lock lock(mutex_);
  probed_[pid].speaks = true;
}

void TlsCoverage::forget(pid_t pid) {
  const std::scoped_lock lock(mutex_);
  probed_.erase(pid);
}

}  // namespace keyheat
