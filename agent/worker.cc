// A worker's ticks.
#include "agent/worker.h"

namespace keyheat {

Worker::Worker(Hub& hub, size_t index, const PortFilter& ports, SourceHints& hints, double weight)
    : hub_(hub),
      recorder_(
          [this, index](std::unique_ptr<Batch> batch) {
            return hub_.submit(index, std::move(batch), {tick_start_, decoder_.connections()});
          },
          weight),
      observer_sink_(hub.observer() != nullptr ? hub.observer()->wrap(recorder_, weight > 1) : nullptr),
      decoder_(ports, weight > 1, observer_sink_ ? *observer_sink_ : recorder_, hints, health_) {}

void Worker::advance_to(Nanos time) {
  run_ticks(tick_start_, time, [&](const Tick& tick) {
    decoder_.on_tick(tick.now);
    tick_start_ = tick.now;
    recorder_.set_listener(watch_tap_.start_tick(hub_.watches().open_at(tick.now)) ? &watch_tap_ : nullptr);
    recorder_.start_tick(tick.now, health_);
  });
}

void Worker::catch_up(Nanos time) {
  decoder_.decode_group();
  advance_to(time);
  // An observer should not have to wait for the end of the tick.
  if (hub_.observer() != nullptr) recorder_.submit_early();
}

Nanos Worker::finish() {
  decoder_.finish();
  recorder_.start_tick(tick_start_, health_);
  return tick_start_ + kTick;
}

}  // namespace keyheat
