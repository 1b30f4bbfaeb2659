// Where the workers meet: the one Analysis, and the lock around it.
#pragma once

#include <functional>
#include <mutex>

#include "detect/analysis.h"

namespace keyheat {

// Calls `tick` with each tick's end from `current` to `target`. Across a long silence it jumps, once all that
// waits for time to pass has had enough of it.
template <typename Tick>
void run_ticks(Nanos current, Nanos target, Tick tick) {
  constexpr int kMaxSteps = 32;
  for (int step = 0; current + kTick <= target; ++step) {
    current = step < kMaxSteps && current != 0 ? current + kTick : target / kTick * kTick;
    tick(current);
  }
}

// Sees what the analysis sees, on a worker's thread and under the hub's lock, so it must be quick.
class Observer {
 public:
  virtual ~Observer() = default;
  virtual void on_batch(const Batch& /*batch*/, const Merged& /*merged*/) {}
  virtual void on_tick(Nanos /*now*/, const Analysis& /*analysis*/) {}
};

class Hub {
 public:
  // `on_change` is called under the lock when findings have changed.
  Hub(
      const Analysis::Options& options, Rules rules, size_t workers, std::function<void()> on_change = [] {})
      : analysis_(options, std::move(rules)), workers_(workers), on_change_(std::move(on_change)) {}

  // Call before the workers start. The observer must outlive them.
  void add(Observer& observer) { observers_.push_back(&observer); }
  // Call before the workers are made. They will keep long names whole, and hand over each time they have
  // caught up.
  void serve_fleet() { serves_fleet_ = true; }
  bool serves_fleet() const { return serves_fleet_; }

  struct Progress {
    Nanos time = 0;  // All that came before has been handed over.
    size_t connections = 0;
  };

  // Merges the batches, and judges each tick that all workers have passed. Unless `waits`, it does nothing
  // and returns false while another thread has the lock.
  bool submit(size_t worker, std::span<const std::unique_ptr<Batch>> batches, Progress progress, bool waits);

  template <typename Use>
  auto with_analysis(Use use) {
    const std::scoped_lock lock(mutex_);
    return use(analysis_);
  }

  Report report(size_t top);
  // The least progress of any worker.
  Nanos judged_until();

 private:
  std::mutex mutex_;
  Analysis analysis_;
  std::vector<Observer*> observers_;
  std::vector<Progress> workers_;
  std::function<void()> on_change_;
  Nanos judged_until_ = 0;
  bool serves_fleet_ = false;
};

}  // namespace keyheat
