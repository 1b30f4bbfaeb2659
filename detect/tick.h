// The steps in which time passes for the detectors.
#pragma once

#include "core/time.h"

namespace keyheat {

// Usually kTick long, but of any length after a pause or a silence. So periodic work must ask `crosses`, and
// never test whether `now` is a multiple of its period.
struct Tick {
  bool crosses(Nanos period) const { return now / period != previous / period; }

  Nanos previous = 0;
  Nanos now = 0;  // A multiple of kTick.
};

// A sampled key must show in this many ticks before its weighted load is believed.
inline constexpr size_t kMinSampledTicks = 4;

// Calls `visit` for each tick from `current` up to `target`. A long silence gets enough single steps to empty
// the one-second windows, and then one jump.
template <typename Visit>
void run_ticks(Nanos current, Nanos target, Visit visit) {
  constexpr int kMaxSteps = 32;
  for (int step = 0; current + kTick <= target; ++step) {
    const Nanos next = step < kMaxSteps && current != 0 ? current + kTick : target / kTick * kTick;
    visit(Tick{current, next});
    current = next;
  }
}

}  // namespace keyheat
