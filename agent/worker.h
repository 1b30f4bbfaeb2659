// One worker's pipeline: segments to events to batches. Every source feeds one of these.
#pragma once

#include "agent/hub.h"
#include "parser/decoder.h"
#include "tables/recorder.h"

namespace keyheat {

class Worker final : public SegmentSink {
 public:
  Worker(Hub& hub, size_t index, const PortFilter& ports, bool sampled, SourceHints& hints,
         uint32_t weight = 1);

  void on_segment(const Segment& segment) override {
    if (segment.time >= tick_start_ + kTick) [[unlikely]] {
      advance_to(segment.time);
    }
    decoder_.on_segment(segment);
  }

  // Nothing older than `time` is still to come.
  void advance_to(Nanos time);
  // All that has arrived has been read.
  void catch_up(Nanos time) {
    decoder_.catch_up();
    advance_to(time);
    if (hub_.serves_fleet()) recorder_.hand_over_early();
  }
  // The capture has ended. Returns the end of its last tick.
  Nanos finish();

  Health& health() { return health_; }

 private:
  // While the hub is busy, a worker fills this many batches before it waits.
  static constexpr size_t kMaxFullBatches = 8;

  std::unique_ptr<Batch> hand_over(std::unique_ptr<Batch> batch);
  void submit(bool waits);

  Hub& hub_;
  size_t index_;
  Nanos tick_start_ = 0;
  Health health_;
  std::vector<std::unique_ptr<Batch>> full_;
  std::vector<std::unique_ptr<Batch>> spare_;
  Recorder recorder_;
  Decoder decoder_;
};

}  // namespace keyheat
