// Carries the workers' batches to the one Analysis, which belongs to a thread of its own. Each worker has its
// own queue, so workers share no lock with each other or with readers.
#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <future>
#include <mutex>
#include <thread>

#include "core/handle.h"
#include "detect/observer.h"
#include "tables/watch.h"

namespace keyheat {

class Hub {
 public:
  struct Options {
    Analysis::Options analysis;
    Rules rules;
    size_t workers = 1;
    bool has_thread = false;       // Without one, a single thread must do everything, as for a file.
    Observer* observer = nullptr;  // It must outlive the hub.
    // Called on the analysis thread when findings have changed, with those that started or ended.
    std::function<void(FindingEvents)> on_change = [](const FindingEvents& /*events*/) {};
  };
  struct Progress {
    Nanos time = 0;  // The worker has submitted all that came before this.
    size_t connections = 0;
  };

  explicit Hub(Options options);

  // Queues a worker's batch and returns a spare one. It waits only while that worker's queue is full.
  std::unique_ptr<Batch> submit(size_t worker, std::unique_ptr<Batch> batch, Progress progress);

  // Runs `use` on the analysis thread, after the batches that are already queued, and returns its result.
  template <typename Use>
  auto call(Use use) {
    std::packaged_task<std::invoke_result_t<Use, Analysis&>()> task([&] { return use(analysis_); });
    auto result = task.get_future();
    post(std::packaged_task<void()>(std::move(task)));
    return result.get();
  }

  Watches& watches() { return watches_; }
  Observer* observer() const { return options_.observer; }
  // The end of the latest tick that every worker has passed.
  Nanos evaluated_until() const { return evaluated_until_; }
  size_t connections() const { return connections_; }

 private:
  static constexpr size_t kMaxQueued = 16;

  struct Queue {
    std::mutex mutex;
    std::condition_variable has_room;
    std::deque<std::pair<std::unique_ptr<Batch>, Progress>> full;  // The first stays while it is merged.
    std::vector<std::unique_ptr<Batch>> spare;
  };

  void post(std::packaged_task<void()> task);
  void wake();
  void work();
  void drain(size_t worker);
  void merge(size_t worker, const Batch& batch, Progress progress);

  const Options options_;
  std::vector<Queue> queues_;
  std::mutex tasks_mutex_;
  std::vector<std::packaged_task<void()>> tasks_;
  std::atomic<Nanos> evaluated_until_ = 0;
  std::atomic<size_t> connections_ = 0;
  Descriptor wakeups_;
  Watches watches_;

  // Only the analysis thread uses these.
  Analysis analysis_;
  std::vector<Progress> progress_;
  uint64_t published_changes_ = 0;

  std::jthread thread_;
};

}  // namespace keyheat
