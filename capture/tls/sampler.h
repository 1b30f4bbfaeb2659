// Keeps one process probed: all the time, or for a window of each tick and with no probe in it between.
#pragma once

#include <thread>

#include "capture/tls/uprobes.h"
#include "core/hash.h"
#include "core/sleep.h"

namespace keyheat {

class TlsSampler {
 public:
  // A `window` of 0 is all the time. `missed` counts the windows that could not be taken.
  TlsSampler(Uprobes& uprobes, Uprobes::Target target, Nanos window, __u64& missed)
      : uprobes_(uprobes), target_(std::move(target)), window_(window), missed_(missed) {
    if (window_ != 0 || !open()) thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
  }
  TlsSampler(const TlsSampler&) = delete;
  TlsSampler& operator=(const TlsSampler&) = delete;
  ~TlsSampler() {
    thread_ = {};
    close();
  }

 private:
  static constexpr Nanos kSlowLink = 2 * kTick;

  // Recording starts once both links are in, and its length does not depend on when this thread wakes.
  bool open() {
    tls_slot& slot = uprobes_.slot(target_.slot);
    // First, since a call that outlived the last window has left its arguments behind.
    shared(slot.window).fetch_add(1);
    // A return probe would crash a goroutine whose stack moves.
    if (!target_.library->is_go()) {
      returns_ = uprobes_.link(Uprobes::Program::kReturn, target_, window_ == 0);
      if (!returns_) return errno == ESRCH;
    }
    calls_ = uprobes_.link(Uprobes::Program::kCall, target_, window_ == 0);
    if (!calls_) return errno == ESRCH;
    shared(slot.until_ns) = window_ == 0 ? UINT64_MAX : static_cast<uint64_t>(monotonic_now() + window_);
    return true;
  }

  void close() {
    shared(uprobes_.slot(target_.slot).until_ns) = 0;
    uprobes_.unlink(std::move(calls_));
    uprobes_.unlink(std::move(returns_));
  }

  // Each window is placed at random, so that periodic traffic cannot hide from it. All processes have theirs
  // at one time, so that the kernel prepares once to hold up forks.
  void run(const std::stop_token& stop) {
    Nanos resume_at = 0;
    for (Nanos tick = tick_end(monotonic_now()); !stop.stop_requested(); tick += kTick) {
      const auto place = static_cast<Nanos>(hash_words(tick, tick) % static_cast<uint64_t>(kTick - window_));
      sleep_for(stop, tick + place - monotonic_now());
      const Nanos began = monotonic_now();
      const bool is_open = began >= resume_at && began - tick < 2 * kTick && open();
      if (is_open && window_ == 0) return;
      // Every fork on the host has waited as long, so that must stay rare.
      if (const Nanos took = monotonic_now() - began; took > kSlowLink) resume_at = began + 10 * took;
      if (is_open) {
        sleep_for(stop, window_);
      } else {
        shared(missed_).fetch_add(1);
      }
      close();
    }
  }

  Uprobes& uprobes_;
  Uprobes::Target target_;
  Nanos window_;
  __u64& missed_;
  Descriptor returns_;
  Descriptor calls_;
  std::jthread thread_;
};

}  // namespace keyheat
