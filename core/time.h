// Time as the pipeline counts it.
#pragma once

#include <cstdint>
#include <ctime>

namespace keyheat {

// Packet time: the Unix clock in a file, the monotonic clock in a live capture.
using Nanos = int64_t;

inline constexpr Nanos kMicrosecond = 1000;
inline constexpr Nanos kMillisecond = 1000 * kMicrosecond;
inline constexpr Nanos kSecond = 1000 * kMillisecond;

// Workers submit their tables, and thresholds are evaluated, once a tick.
inline constexpr Nanos kTick = 100 * kMillisecond;
inline constexpr int kTicksPerSecond = kSecond / kTick;

constexpr Nanos tick_end(Nanos time) { return (time / kTick + 1) * kTick; }
constexpr double to_seconds(Nanos time) { return static_cast<double>(time) / kSecond; }

inline Nanos read_clock(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return now.tv_sec * kSecond + now.tv_nsec;
}
inline Nanos monotonic_now() { return read_clock(CLOCK_MONOTONIC); }
inline Nanos unix_now() { return read_clock(CLOCK_REALTIME); }

}  // namespace keyheat
