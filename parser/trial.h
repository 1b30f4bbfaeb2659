// The evidence that replies are being paired with the right requests.
//
// After a late start or a hole, unseen requests may be in flight. Each would shift every reply by one, which
// shows sooner or later as a reply of the wrong kind, a reply that nobody awaits, or a queue that never
// empties.
#pragma once

#include <algorithm>
#include <utility>

#include "core/time.h"

namespace keyheat {

class Trial {
 public:
  enum class Start : uint8_t {
    kAfterSilence,  // Nothing can be in flight but a blocking command.
    kLate,
    kAfterLoss,  // Requests are known to be missing.
  };

  void restart(Start start) { *this = Trial(start); }
  Trial() = default;

  void on_request(Nanos time) {
    if (since_ == 0) since_ = balanced_at_ = time;
    if (balanced_ && turns_ > 0 && time - balanced_at_ >= kPause) score_ += kPauseScore;
    if (balanced_) balanced_at_ = time;
    balanced_ = false;
  }

  // `allowed` is the kinds of reply that the request could have had. A change in them would expose a shift.
  void on_pair(uint8_t allowed) {
    unbalanced_score_ += allowed == last_allowed_ ? 1 : kContrastScore;
    last_allowed_ = allowed;
  }

  // Every request that the server has received is answered.
  void on_balance(Nanos time) {
    if (unbalanced_score_ == 0) return;
    score_ += std::min(std::exchange(unbalanced_score_, 0), kEnoughScore / 2);
    ++turns_;
    balanced_ = true;
    balanced_at_ = time;
  }

  bool is_won(Nanos now) const {
    if (!is_plausible()) return false;
    return start_ == Start::kAfterSilence || score_ >= 4 * kEnoughScore || now - balanced_at_ >= kSecond ||
           (score_ >= kEnoughScore && now - since_ >= kSecond);
  }

  // The verdict when no more evidence can come.
  bool is_plausible() const { return balanced_ && turns_ >= (start_ == Start::kAfterLoss ? 3 : 1); }
  bool is_stale(Nanos now) const { return since_ != 0 && now - balanced_at_ >= 2 * kSecond; }

 private:
  static constexpr Nanos kPause = 50 * kMillisecond;
  static constexpr uint32_t kContrastScore = 8;
  static constexpr uint32_t kPauseScore = 16;
  static constexpr uint32_t kEnoughScore = 64;

  explicit Trial(Start start) : start_(start) {}

  Nanos since_ = 0;
  Nanos balanced_at_ = 0;
  uint32_t score_ = 0;
  uint32_t unbalanced_score_ = 0;
  uint32_t turns_ = 0;
  Start start_ = Start::kLate;
  uint8_t last_allowed_ = 0;
  bool balanced_ = false;
};

}  // namespace keyheat
