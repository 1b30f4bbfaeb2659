// The queues, and the analysis thread's loop.
#include "agent/hub.h"

#include <sys/eventfd.h>

namespace keyheat {

Hub::Hub(Options options)
    : options_(std::move(options)),
      queues_(options_.workers),
      wakeups_(eventfd(0, EFD_CLOEXEC)),
      analysis_(options_.analysis, options_.rules),
      progress_(options_.workers) {
  if (!options_.has_thread) return;
  thread_ = std::jthread([this](const std::stop_token& stop) {
    const std::stop_callback wake_to_stop(stop, [this] { wake(); });
    for (eventfd_t count = 0; !stop.stop_requested(); work()) eventfd_read(wakeups_.get(), &count);
  });
}

std::unique_ptr<Batch> Hub::submit(size_t worker, std::unique_ptr<Batch> batch, Progress progress) {
  Queue& queue = queues_[worker];
  std::unique_lock lock(queue.mutex);
  queue.full.emplace_back(std::move(batch), progress);
  lock.unlock();
  wake();
  lock.lock();
  queue.has_room.wait(lock, [&] { return queue.full.size() < kMaxQueued; });
  if (queue.spare.empty()) return std::make_unique<Batch>();
  batch = std::move(queue.spare.back());
  queue.spare.pop_back();
  return batch;
}

void Hub::post(std::packaged_task<void()> task) {
  {
    const std::scoped_lock lock(tasks_mutex_);
    tasks_.push_back(std::move(task));
  }
  wake();
}

void Hub::wake() { options_.has_thread ? void(eventfd_write(wakeups_.get(), 1)) : work(); }

void Hub::work() {
  std::unique_lock lock(tasks_mutex_);
  std::vector<std::packaged_task<void()>> tasks = std::exchange(tasks_, {});
  lock.unlock();
  for (size_t worker = 0; worker < queues_.size(); ++worker) drain(worker);
  for (auto& task : tasks) task();
  FindingEvents events = analysis_.take_events();
  if (std::exchange(published_changes_, analysis_.changes()) != analysis_.changes() || !events.empty())
    options_.on_change(std::move(events));
}

// Takes only what is queued now, so that a busy worker cannot starve the others.
void Hub::drain(size_t worker) {
  Queue& queue = queues_[worker];
  std::unique_lock lock(queue.mutex);
  for (size_t left = queue.full.size(); left > 0; --left) {
    auto& [batch, progress] = queue.full.front();
    lock.unlock();
    merge(worker, *batch, progress);
    lock.lock();
    queue.spare.push_back(std::move(batch));
    queue.full.pop_front();
    queue.has_room.notify_one();
  }
}

void Hub::merge(size_t worker, const Batch& batch, Progress progress) {
  const Merged& merged = analysis_.merge(batch);
  if (observer() != nullptr) observer()->on_batch(batch, merged);
  connections_ += progress.connections - std::exchange(progress_[worker], progress).connections;
  run_ticks(evaluated_until_, std::ranges::min(progress_, {}, &Progress::time).time, [&](const Tick& tick) {
    analysis_.on_tick(tick);
    if (observer() != nullptr) observer()->on_tick(tick, analysis_);
    evaluated_until_ = tick.now;
  });
}

}  // namespace keyheat
