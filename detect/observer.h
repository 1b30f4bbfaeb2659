// How a consumer outside the pipeline, such as the fleet, sees the traffic.
#pragma once

#include <memory>

#include "detect/analysis.h"

namespace keyheat {

class Observer {
 public:
  virtual ~Observer() = default;

  // Called once by each worker, on its thread. The parser's events go to the sink that this returns, which
  // passes those that are to be counted on to `recorder`.
  virtual std::unique_ptr<EventSink> wrap(EventSink& recorder, bool is_sampled) = 0;

  // These run on the analysis thread, so they must be quick.
  virtual void on_batch(const Batch& batch, const Merged& merged) = 0;
  virtual void on_tick(const Tick& tick, const Analysis& analysis) = 0;
};

}  // namespace keyheat
