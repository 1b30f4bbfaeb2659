// What every detector of rates keeps while a finding lasts, and how it knows a subject's usual level.
#pragma once

#include "detect/finding_log.h"

namespace keyheat {

// A rate pages nobody until it has lasted this long.
inline constexpr Nanos kSustained = 10 * kSecond;

struct OpenEpisode {
  // It was over its threshold from `first` to `last`. Returns whether that follows a pause, or is the start.
  bool mark_over(Nanos first, Nanos last, Nanos max_pause = 2 * kSecond) {
    const bool is_fresh = over_since == 0 || first - over_until > max_pause;
    if (is_fresh) over_since = first;
    over_until = std::max(over_until, last);
    return is_fresh;
  }
  bool is_sustained() const { return over_until - over_since >= kSustained; }

  // A severity rises at once, and falls only after `hold`.
  void grade(Severity met, Nanos now, Nanos hold, FindingLog& log) {
    if (met >= episode.severity) severity_met_at = now;
    if (met == episode.severity || (met < episode.severity && now - severity_met_at <= hold)) return;
    episode.severity = met;
    severity_met_at = now;
    highest_severity = std::max(highest_severity, met);
    log.on_change();
  }

  // A finding that is not live tells of its whole episode, so it has its highest severity.
  Episode listed(bool is_live) const {
    Episode copy = episode;
    if (!is_live) copy.severity = highest_severity;
    return copy;
  }

  Episode episode;
  Severity highest_severity = Severity::kInfo;
  Nanos severity_met_at = 0;  // When the conditions of its severity last held.
  Nanos over_since = 0;       // It has been over its threshold from then on, with no long pause,
  Nanos over_until = 0;       // and until this moment.
};

// Whether a mean latency, in seconds, has doubled, and by enough to matter.
inline bool has_doubled(double before, double now) {
  return before > 0 && now >= std::max(2 * before, before + 0.001);
}

// A subject's usual level: its mean over up to ten minutes.
class Baseline {
 public:
  static constexpr double kMaxSeconds = 600;

  Baseline() = default;
  // For that long, the subject was too quiet to follow.
  explicit Baseline(double quiet_seconds)
      : seconds_(quiet_seconds >= kMinSeconds ? std::min(quiet_seconds, kMaxSeconds) : 0) {}

  double usual() const { return usual_; }
  bool is_burst(double level) const { return seconds_ >= kMinSeconds && level >= kBurstFactor * usual_; }

  // Takes one second's level. A burst that is over a threshold must not soon become the baseline, so it is
  // averaged as if the baseline were ten minutes old.
  void add(double level, bool is_over) {
    seconds_ = is_over && is_burst(level) ? kMaxSeconds : std::min(seconds_ + 1, kMaxSeconds);
    usual_ += (level - usual_) / seconds_;
  }

 private:
  static constexpr double kMinSeconds = 3;
  static constexpr double kBurstFactor = 3;

  double usual_ = 0;
  double seconds_ = 0;
};

// Keeps the latest minute of points that are at least `spacing` apart.
inline void add_point(std::vector<Finding::Point>& history, Finding::Point point, Nanos spacing) {
  constexpr size_t kMaxPoints = 60;
  if (!history.empty() && point.time - history.back().time < spacing) return;
  if (history.size() == kMaxPoints) history.erase(history.begin());
  history.push_back(point);
}

}  // namespace keyheat
