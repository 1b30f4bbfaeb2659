// Which moments are watched under --sample.
#pragma once

#include <algorithm>
#include <cstdint>

#include "bpf/tap.h"
#include "core/time.h"

namespace keyheat {

static_assert(TAP_SAMPLE_PERIOD_NS == kTick, "the detectors count one window in each tick");

// The watched part of each tick; 0 for all of it.
inline uint32_t sample_window_ns(double sample) {
  return sample >= 1 ? 0 : static_cast<uint32_t>(std::clamp<double>(sample * kTick, 1, kTick - 1));
}

}  // namespace keyheat
