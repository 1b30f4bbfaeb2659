// A sum over a sliding window of a hundred steps. It takes late additions, and memory only for steps in
// use.
//
// A window of whole steps is never longer than the real one, so a peak is never overstated.
#pragma once

#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <optional>

#include "core/prefetch.h"
#include "core/time.h"

namespace keyheat {

class SlidingSum {
 public:
  using Step = uint32_t;  // Wraps.
  static constexpr int32_t kWindow = 100;

  struct Peak {
    double sum = 0;
    Step first = 0;  // The ends of the first and last windows that reached the threshold.
    Step last = 0;
  };

  void add(Step step, double amount) {
    if (!has_changed_ || distance(changed_from_, step) < 0) changed_from_ = step;
    has_changed_ = true;
    if (cells_.empty() || distance(newest_, step) > 0) {
      newest_ = step;
      total_ += static_cast<float>(amount);
      return cells_.push_back({step, static_cast<float>(amount)});
    }
    raise(step == newest_ ? cells_.back() : cell_at(step), amount);
  }

  [[gnu::always_inline]] void prefetch_end() const { prefetch(cells_.end()); }

  // Looks at the windows that have changed since the last call.
  std::optional<Peak> take_peak(double threshold);
  // Keeps enough for the windows that a late addition can change.
  void forget_old(Step now);

  double sum(Step last) const;
  // How many steps before `last` the oldest amount in its window lies.
  int32_t age(Step last) const;
  // How many runs of `length` steps in the window hold anything.
  size_t nonempty_ticks(Step last, uint32_t length) const;
  // Of all that is kept: no window holds more.
  double total() const { return total_; }
  size_t cells() const { return cells_.size(); }

  static int32_t distance(Step from, Step to) { return static_cast<int32_t>(to - from); }

 private:
  struct Cell {
    Step step;
    float amount;  // Exact up to 2^24.
  };

  Cell& cell_at(Step step);
  void raise(Cell& cell, double amount) {
    total_ -= cell.amount;
    cell.amount = static_cast<float>(cell.amount + amount);
    total_ += cell.amount;
  }

  absl::InlinedVector<Cell, 2> cells_;  // In order.
  double total_ = 0;
  Step newest_ = 0;  // The last cell's, which is often not in the CPU's cache.
  Step changed_from_ = 0;
  bool has_changed_ = false;
};

// The step of a window of one second.
inline constexpr Nanos kStepLength = kSecond / SlidingSum::kWindow;

constexpr SlidingSum::Step step_of(Nanos time, Nanos length = kStepLength) {
  return static_cast<SlidingSum::Step>(time / length);
}

}  // namespace keyheat
