// The TLS programs in the kernel, and links from them to one process. A link's probes end with its
// descriptor.
#pragma once

#include <atomic>
#include <deque>
#include <future>
#include <mutex>

#include "bpf/tls.h"
#include "capture/bpf_object.h"
#include "capture/tls/large_forks.h"
#include "capture/tls/library.h"

namespace keyheat {

class Uprobes {
 public:
  enum class Program : uint8_t { kDetection, kCall, kReturn };
  struct Target {
    pid_t pid = 0;
    size_t slot = 0;
    std::shared_ptr<const ProbedFile> library;
  };

  // Takes the tap's maps. Throws a Failure unless probes work here, and do no harm.
  Uprobes(int control_map, int rings_map);

  // With `whole_lives`, the start and end of connections are probed too. Sets errno on failure.
  Descriptor link(Program program, const Target& target, bool whole_lives) const;
  // Probes are out at once, but the call then waits about 100 ms for the kernel; a thread of its own does
  // that.
  void unlink(Descriptor link);

  const bpf_object& object() const { return *object_; }
  LargeForks& large_forks() { return large_forks_; }
  tls_slot& slot(size_t index) const { return slots_->of[index]; }

 private:
  static void unmap(tls_slots* slots);
  void try_return_probe();

  BpfObject object_;
  Handle<tls_slots, unmap> slots_;
  LargeForks large_forks_;
  std::mutex mutex_;
  std::deque<std::future<void>> unlinking_;
};

// For a field that the kernel or another thread shares.
template <typename T>
std::atomic_ref<T> shared(T& field) {
  return std::atomic_ref<T>(field);
}

}  // namespace keyheat
