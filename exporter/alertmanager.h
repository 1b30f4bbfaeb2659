// Keeps an Alertmanager up to date, from a thread of its own.
#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

#include "exporter/alerts.h"
#include "http/url.h"

namespace keyheat {

// The addresses to post to, from a comma list. Those with a user and no password get `password`, unless it is
// null. Throws a UsageError unless all are HTTP or HTTPS.
std::vector<Url> alerts_urls(const std::string& list, const char* password);

class Alertmanager {
 public:
  Alertmanager(Url url, std::function<Alerts()> current);

  // The alerts may have changed. Never waits for the receiver.
  void wake();
  uint64_t failures() const { return failures_; }

 private:
  void run(const std::stop_token& stop);
  bool send(const std::stop_token& stop, bool repeats);

  Url url_;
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
