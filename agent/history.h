// Keeps a hub's timeline, and makes the board that the page and `top` show.
#pragma once

#include "agent/hub.h"
#include "detect/timeline.h"
#include "exporter/view.h"

namespace keyheat {

class History final : public Observer {
 public:
  // Make it before the hub's workers start, and keep it until they have stopped.
  History(Hub& hub, bool is_live) : hub_(hub), timeline_(is_live) { hub.add(*this); }

  // How many keys of each server to ask a live report for, so that many servers make no larger a board.
  size_t top() const;
  std::string board(Report report, const View& view) const;

 private:
  void on_batch(const Batch& batch, const Merged& merged) override { timeline_.add(batch, merged); }
  void on_tick(Nanos now, const Analysis& /*analysis*/) override { timeline_.on_tick(now); }

  Hub& hub_;
  Timeline timeline_;  // Under the hub's lock.
};

}  // namespace keyheat
