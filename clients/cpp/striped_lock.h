// A reader-writer lock with a mutex for each stripe of reader threads. std::shared_mutex would let the
// readers of one hot key starve the writer that invalidates it.
#pragma once

#include <array>
#include <atomic>
#include <mutex>

namespace keyheat {

class StripedLock {
 public:
  // For a brief read.
  std::mutex& own_stripe() {
    static std::atomic<size_t> threads = 0;
    thread_local const size_t index = threads++ % kStripes;
    return stripes_[index].mutex;
  }
  // For a long read. A writer waits for it before it takes any stripe, so brief reads go on.
  std::mutex& writer_mutex() { return writer_mutex_; }

  void lock() {
    writer_mutex_.lock();
    for (Stripe& stripe : stripes_) stripe.mutex.lock();
  }
  void unlock() {
    for (Stripe& stripe : stripes_) stripe.mutex.unlock();
    writer_mutex_.unlock();
  }

 private:
  static constexpr size_t kStripes = 16;
  struct alignas(64) Stripe {
    std::mutex mutex;
  };

  std::mutex writer_mutex_;
  std::array<Stripe, kStripes> stripes_;
};

}  // namespace keyheat
