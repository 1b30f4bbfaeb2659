// How a consumer outside the pipeline, such as the fleet, sees the traffic.
#pragma once

#include <memory>

#include "detect/analysis.h"

namespace keyheat {

class Observer {
 public:
  virtual ~Observer() = default;

  // Called once by each worker, on its thread. The parser's events go to the sink that this returns, which
  // must pass them on to `recorder`; with none they go there directly. `weight` is as in Batch.
  virtual std::unique_ptr<EventSink> wrap(EventSink& /*recorder*/, double /*weight*/) { return nullptr; }

  // These run on the analysis thread, so they must be quick.
  virtual void on_batch(const Batch& /*batch*/, const Merged& /*merged*/) {}
  virtual void on_tick(const Tick& /*tick*/, const Analysis& /*analysis*/) {}
};

}  // namespace keyheat
