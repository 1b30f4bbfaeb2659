// Keeps one process probed: all the time, or for a slice of each tick and with no probe in it between.
#pragma once

#include <random>
#include <thread>

#include "capture/tls/uprobes.h"
#include "core/sleep.h"

namespace keyheat {

class TlsSlices {
 public:
  // A `slice` of 0 is all the time. `missed` counts the slices that could not be taken.
  TlsSlices(Uprobes& uprobes, Uprobes::Target target, Nanos slice, __u64& missed)
      : uprobes_(uprobes), target_(std::move(target)), slice_(slice), missed_(missed) {
    if (slice_ != 0 || !open()) thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
  }
  TlsSlices(const TlsSlices&) = delete;
  TlsSlices& operator=(const TlsSlices&) = delete;
  ~TlsSlices() {
    thread_ = {};
    close();
  }

 private:
  static constexpr Nanos kSlowLink = 2 * kTick;

  // Recording starts once both links are in, and its length does not depend on when this thread wakes.
  bool open() {
    tls_slot& slot = uprobes_.slot(target_.slot);
    // First, since a call that outlived the last slice has left its arguments behind.
    shared(slot.slice).fetch_add(1);
    returns_ = uprobes_.link(Uprobes::Program::kReturn, target_, slice_ == 0);
    calls_ = uprobes_.link(Uprobes::Program::kCall, target_, slice_ == 0);
    if (!returns_ || !calls_) return errno == ESRCH;
    shared(slot.until_ns) = slice_ == 0 ? UINT64_MAX : static_cast<uint64_t>(monotonic_now() + slice_);
    return true;
  }

  void close() {
    shared(uprobes_.slot(target_.slot).until_ns) = 0;
    uprobes_.unlink(std::move(calls_));
    uprobes_.unlink(std::move(returns_));
  }

  // Each slice is placed at random, so that periodic traffic cannot hide from it.
  void run(const std::stop_token& stop) {
    std::minstd_rand random(std::random_device{}());
    std::uniform_int_distribution<Nanos> place(0, kTick - slice_);

    Nanos resume_at = 0;
    for (Nanos tick = tick_end(monotonic_now()); !stop.stop_requested(); tick += kTick) {
      sleep_for(stop, tick + place(random) - monotonic_now());
      const Nanos began = monotonic_now();
      const bool is_open = began >= resume_at && began - tick < 2 * kTick && open();
      if (is_open && slice_ == 0) return;
      // Every fork on the host has waited as long, so that must stay rare.
      if (const Nanos took = monotonic_now() - began; took > kSlowLink) resume_at = began + 10 * took;
      if (is_open) {
        sleep_for(stop, slice_);
      } else {
        shared(missed_).fetch_add(1);
      }
      close();
    }
  }

  Uprobes& uprobes_;
  Uprobes::Target target_;
  Nanos slice_;
  __u64& missed_;
  Descriptor returns_;
  Descriptor calls_;
  std::jthread thread_;
};

}  // namespace keyheat
