// Ticks, and the hand-over of batches.
#include "agent/worker.h"

namespace keyheat {

Worker::Worker(Hub& hub, size_t index, const PortFilter& ports, bool sampled, SourceHints& hints,
               uint32_t weight)
    : hub_(hub),
      index_(index),
      recorder_([this](std::unique_ptr<Batch> batch) { return hand_over(std::move(batch)); }, weight),
      decoder_(ports, sampled || weight > 1, recorder_, hints, health_) {
  if (hub.serves_fleet()) recorder_.keep_whole_names();
}

void Worker::advance_to(Nanos time) {
  run_ticks(tick_start_, time, [&](Nanos now) {
    decoder_.on_tick(now);
    tick_start_ = now;
    recorder_.start_tick(now, health_);
  });
  if (!full_.empty()) submit(false);
}

Nanos Worker::finish() {
  decoder_.finish();
  recorder_.start_tick(tick_start_, health_);
  submit(true);
  return tick_start_ + kTick;
}

std::unique_ptr<Batch> Worker::hand_over(std::unique_ptr<Batch> batch) {
  full_.push_back(std::move(batch));
  submit(full_.size() >= kMaxFullBatches);
  if (spare_.empty()) return std::make_unique<Batch>();
  batch = std::move(spare_.back());
  spare_.pop_back();
  return batch;
}

void Worker::submit(bool waits) {
  if (!hub_.submit(index_, full_, {tick_start_, decoder_.connections()}, waits)) return;
  std::ranges::move(full_, std::back_inserter(spare_));
  full_.clear();
}

}  // namespace keyheat
