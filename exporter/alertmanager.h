// Keeps an Alertmanager up to date, from a thread of its own.
#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

#include "exporter/alerts.h"

namespace keyheat {

// The address to post to. Throws a WrongCall unless `url` is HTTP or HTTPS.
std::string alerts_url(const std::string& url);

class Alertmanager {
 public:
  Alertmanager(std::string url, std::function<Alerts()> current);

  // The alerts may have changed. Never waits for the receiver.
  void wake();
  uint64_t failures() const { return failures_; }

 private:
  void run(const std::stop_token& stop);
  bool send(const std::stop_token& stop, bool repeats);

  std::string url_;
  std::function<Alerts()> current_;
  Alerts sent_;
  Alerts resolved_;  // Not yet delivered.
  bool failing_ = false;
  std::atomic<uint64_t> failures_ = 0;
  std::mutex mutex_;
  std::condition_variable_any woken_;
  bool changed_ = false;
  std::jthread thread_;
};

}  // namespace keyheat
