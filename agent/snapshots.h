// Gives readers immutable reports. Those who ask together share one, and however many ask, making reports
// takes a small part of the analysis thread's time.
#pragma once

#include "agent/hub.h"
#include "capture/source.h"

namespace keyheat {

// Any thread may use it.
class Snapshots {
 public:
  // `annotate` adds what the analysis does not know. It runs on a reader's thread.
  Snapshots(
      Hub& hub, const Source& source, std::function<void(Report&)> annotate = [](Report& /*report*/) {})
      : hub_(hub), source_(source), annotate_(std::move(annotate)) {}

  std::shared_ptr<const Report> get(const Report::Request& request) {
    const std::scoped_lock lock(mutex_);
    std::shared_ptr<const Report> shared = latest_.lock();
    if (shared && request == request_ && shared->to == hub_.evaluated_until()) return shared;

    std::this_thread::sleep_for(std::chrono::nanoseconds(next_at_ - monotonic_now()));
    Report report = hub_.call([&](const Analysis& analysis) {
      const Nanos before = read_clock(CLOCK_THREAD_CPUTIME_ID);
      Report made = analysis.report(request);
      next_at_ = monotonic_now() + kPauseFactor * (read_clock(CLOCK_THREAD_CPUTIME_ID) - before);
      return made;
    });
    report.connections = hub_.connections();
    report.source = source_.name();
    report.scope = source_.scope();
    source_.add_warnings(report.warnings);
    report.unread = source_.unread_traffic();
    annotate_(report);
    request_ = request;
    latest_ = shared = std::make_shared<const Report>(std::move(report));
    return shared;
  }

 private:
  // The next report waits for this many times as long as the last one took.
  static constexpr Nanos kPauseFactor = 4;

  Hub& hub_;
  const Source& source_;
  std::function<void(Report&)> annotate_;
  std::mutex mutex_;  // Only readers take it.
  Report::Request request_;
  std::weak_ptr<const Report> latest_;
  Nanos next_at_ = 0;
};

}  // namespace keyheat
