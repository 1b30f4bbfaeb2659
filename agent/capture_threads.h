// One thread for each feed of a live source. They poll, so the kernel never has to wake them for a packet.
#pragma once

#include <thread>

#include "agent/worker.h"
#include "capture/source.h"

namespace keyheat {

class CaptureThreads {
 public:
  // `on_failure` is called from a thread that has had to stop.
  CaptureThreads(Source& source, const SourceOptions& options, Hub& hub,
                 const std::function<void(std::string)>& on_failure) {
    for (size_t index = 0; index < options.feeds; ++index) {
      threads_.emplace_back([&, index, on_failure](const std::stop_token& stop) {
        try {
          Feed& feed = source.feed(index);
          Worker worker(hub, index, options.ports, feed, feed.weight() / options.sample);
          run(feed, worker, stop);
        } catch (const std::exception& error) {
          on_failure(error.what());
        }
      });
    }
  }

 private:
  static constexpr Nanos kMinPause = 2 * kMillisecond;

  static void run(Feed& feed, Worker& worker, const std::stop_token& stop) {
    const Nanos longest = feed.max_pause();
    Nanos pause = longest;
    while (!stop.stop_requested()) {
      const Nanos complete_until = monotonic_now() - feed.delay();
      const Feed::Level level = feed.drain(worker, worker.health());
      pause = std::clamp(level == Feed::Level::kLight ? pause * 5 / 4 : pause / 2,
                         std::min(kMinPause, longest), longest);
      if (level == Feed::Level::kBacklog) continue;
      worker.catch_up(complete_until);
      const Nanos wake_at = std::min(complete_until + pause, tick_end(complete_until)) + feed.delay();
      std::this_thread::sleep_for(std::chrono::nanoseconds(wake_at - monotonic_now()));
    }
  }

  std::vector<std::jthread> threads_;
};

}  // namespace keyheat
