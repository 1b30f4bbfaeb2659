// Merging and judging happen on whichever worker comes by, so there is no thread to wake.
#include "agent/hub.h"

namespace keyheat {

bool Hub::submit(size_t worker, std::span<const std::unique_ptr<Batch>> batches, Progress progress,
                 bool waits) {
  std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock && !waits) return false;
  if (!lock) lock.lock();
  const uint64_t changes = analysis_.changes();
  for (const auto& batch : batches) {
    const Merged& merged = analysis_.merge(*batch);
    for (Observer* observer : observers_) observer->on_batch(*batch, merged);
  }
  workers_[worker] = progress;
  run_ticks(judged_until_, std::ranges::min(workers_, {}, &Progress::time).time, [&](Nanos now) {
    analysis_.on_tick(judged_until_ = now);
    for (Observer* observer : observers_) observer->on_tick(now, analysis_);
  });
  if (analysis_.changes() != changes || analysis_.has_events()) on_change_();
  return true;
}

Report Hub::report(size_t top) {
  const std::scoped_lock lock(mutex_);
  Report report = analysis_.report(top);
  for (const Progress& worker : workers_) report.connections += worker.connections;
  return report;
}

Nanos Hub::judged_until() {
  const std::scoped_lock lock(mutex_);
  return judged_until_;
}

}  // namespace keyheat
