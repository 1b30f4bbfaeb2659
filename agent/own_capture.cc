// The agent's hub and workers, without its outputs.
#include "agent/own_capture.h"

#include <gflags/gflags.h>

#include "core/failure.h"
#include "core/quantity.h"

DEFINE_string(duration, "3s", "How long a capture of this command's own watches before it reports.");

namespace keyheat {

Nanos watch_duration() {
  const std::optional<double> seconds = parse_seconds(FLAGS_duration);
  if (!seconds || *seconds < 1 || *seconds > 60)
    throw UsageError("--duration must be from 1s to 60s, such as 10s");
  return static_cast<Nanos>(*seconds * kSecond);
}

OwnCapture::OwnCapture(SourceOptions options, std::unique_ptr<Source> source, const Rules& rules,
                       const NamePolicy& secret)
    : options_(std::move(options)),
      source_(std::move(source)),
      hub_({.analysis = {true, options_.side, options_.sample, true},
            .rules = rules,
            .workers = options_.feeds,
            .has_thread = true}),
      snapshots_(hub_, *source_),
      view_{secret, true},
      threads_(*source_, options_, hub_, [this](std::string failure) {
        const std::scoped_lock lock(failure_mutex_);
        failure_ = std::move(failure);
      }) {}

void OwnCapture::throw_if_broken() {
  source_->check();
  const std::scoped_lock lock(failure_mutex_);
  if (!failure_.empty()) throw Failure("{}", failure_);
}

void OwnCapture::watch_for(Nanos duration) {
  for (const Nanos until = monotonic_now() + duration; hub_.evaluated_until() < until; throw_if_broken())
    std::this_thread::sleep_for(std::chrono::nanoseconds(kTick / 4));
}

std::shared_ptr<const Report> OwnCapture::report(const Report::Request& request) {
  throw_if_broken();
  return snapshots_.get(request);
}

Json OwnCapture::ask(const Json& question) {
  throw_if_broken();
  return questions_.answer(question);
}

}  // namespace keyheat
