// One worker's pipeline: segments to events to batches. Every source feeds one of these.
#pragma once

#include "agent/hub.h"
#include "parser/decoder.h"
#include "tables/recorder.h"
#include "tables/watch_tap.h"

namespace keyheat {

class Worker final : public SegmentSink {
 public:
  // Each event that it sees stands for `weight` of them.
  Worker(Hub& hub, size_t index, const PortFilter& ports, SourceHints& hints, double weight = 1);

  void on_segment(const Segment& segment) override {
    if (segment.time >= tick_start_ + kTick) [[unlikely]] {
      advance_to(segment.time);
    }
    decoder_.on_segment(segment);
  }

  void on_encrypted(const ServerId& server, uint64_t bytes) override { decoder_.on_encrypted(server, bytes); }

  // All that arrived before `time` has been read.
  void catch_up(Nanos time);
  // The capture has ended. Returns the end of its last tick.
  Nanos finish();

  Health& health() { return health_; }

 private:
  void advance_to(Nanos time);

  Hub& hub_;
  Nanos tick_start_ = 0;
  Health health_;
  WatchTap watch_tap_;
  Recorder recorder_;
  std::unique_ptr<EventSink> observer_sink_;
  Decoder decoder_;
};

}  // namespace keyheat
