// Gathers evidence that replies are being paired with the right requests.
//
// After a late join or a hole, unseen requests may be in flight, and each shifts every reply by one. Session
// refutes a pairing at once when a reply has the wrong type or no request awaits it. This class scores the
// rest. Evidence for a pairing is a drained queue (every request that the server has received is answered),
// the more so after commands with different reply types, or before an idle gap. Evidence against it is that
// replies contradict each other.
#pragma once

#include <algorithm>
#include <array>
#include <utility>

#include "core/hash.h"
#include "parser/events.h"

namespace keyheat {

// Under a true pairing, two reads of one key agree far more often than reads of different keys do. Under a
// shifted one, the key says nothing about the reply.
class ReplyConsistency {
 public:
  // Takes a write, or a read whose reply depends only on its command and key.
  void add(const Access& access, Op op) {
    const auto key = static_cast<uint32_t>(hash_bytes(access.key));
    Read& last_of_key = recent_[key % recent_.size()];
    if (op == Op::kWrite) return void(last_of_key = {});
    const Size size = access.bytes_out < kLargeReplyBytes ? Size::kSmall : Size::kLarge;
    const Read read{key, access.command, access.outcome == Outcome::kMiss ? Size::kMiss : size};
    if (last_of_key.key == key && last_of_key.command == read.command) same_key_.add(last_of_key, read);
    if (last_.key != key && last_.command == read.command) other_key_.add(last_, read);
    last_ = last_of_key = read;
  }

  // One change is a key that another client wrote.
  bool is_contradictory() const {
    return same_key_.differing >= 2 && other_key_.pairs > 0 && same_key_.ratio() >= other_key_.ratio() / 2;
  }

 private:
  static constexpr uint32_t kLargeReplyBytes = 4096;

  enum class Size : uint8_t { kMiss, kSmall, kLarge };
  struct Read {
    uint32_t key = 0;
    CommandId command = 0;
    Size size = Size::kMiss;
  };
  struct Comparisons {
    void add(const Read& a, const Read& b) {
      ++pairs;
      differing += a.size != b.size ? 1 : 0;
    }
    double ratio() const { return static_cast<double>(differing) / pairs; }

    uint32_t pairs = 0;
    uint32_t differing = 0;
  };

  std::array<Read, 32> recent_{};
  Read last_;
  Comparisons same_key_;
  Comparisons other_key_;
};

class PairingValidator {
 public:
  static constexpr Nanos kIdleGap = kSecond;  // Only a blocking command stays in flight for this long.
  static constexpr uint8_t kMaxRefutations = 4;

  enum class Start : uint8_t {
    kAfterIdleGap,
    kMidStream,
    kAfterLoss,  // Messages are known to be missing.
  };
  enum class Verdict : uint8_t { kPending, kTrusted, kRefuted };

  // Each earlier refutation doubles the score that is needed.
  explicit PairingValidator(Start start = Start::kMidStream, uint8_t refutations = 0)
      : start_(start), refutations_(refutations) {}

  void on_request(Nanos time) {
    if (started_at_ == 0) started_at_ = drained_at_ = time;
    if (!std::exchange(is_drained_, false)) return;
    if (time - drained_at_ >= kShortGap) score_ += kShortGapScore;
    drained_at_ = time;
  }

  // `allowed` is the types of reply that the request could have had. A change in them would expose a shift.
  void on_pair(uint8_t allowed) {
    score_since_drain_ += std::exchange(last_allowed_, allowed) == allowed ? 1 : kTypeChangeScore;
  }
  ReplyConsistency& consistency() { return consistency_; }

  void on_drained(Nanos time) {
    if (score_since_drain_ == 0) return;
    score_ += std::min(std::exchange(score_since_drain_, 0), kEnoughScore / 2);
    ++drains_;
    is_drained_ = true;
    drained_at_ = time;
  }

  Verdict verdict(Nanos now) const {
    if (!has_drained()) return Verdict::kPending;
    if (start_ == Start::kAfterIdleGap || now - drained_at_ >= kIdleGap) return Verdict::kTrusted;
    // A busy connection can afford to show more, since it does so quickly.
    const uint32_t needed = (now - started_at_ >= kSecond ? kEnoughScore : 4 * kEnoughScore) << refutations_;
    if (score_ < needed) return Verdict::kPending;
    return consistency_.is_contradictory() ? Verdict::kRefuted : Verdict::kTrusted;
  }

  // The verdict when no more evidence can come.
  bool is_plausible() const { return has_drained() && refutations_ == 0 && !consistency_.is_contradictory(); }
  // A queue that never drains has requests whose replies were missed.
  bool is_stuck(Nanos now) const { return started_at_ != 0 && now - drained_at_ >= 2 * kSecond; }

 private:
  static constexpr Nanos kShortGap = 50 * kMillisecond;
  static constexpr uint32_t kTypeChangeScore = 8;
  static constexpr uint32_t kShortGapScore = 16;
  static constexpr uint32_t kEnoughScore = 64;

  bool has_drained() const { return is_drained_ && drains_ >= (start_ == Start::kAfterLoss ? 3 : 1); }

  Nanos started_at_ = 0;
  Nanos drained_at_ = 0;  // The last moment at which the queue was empty.
  uint32_t score_ = 0;
  uint32_t score_since_drain_ = 0;
  uint32_t drains_ = 0;
  Start start_;
  uint8_t refutations_;
  uint8_t last_allowed_ = 0;
  bool is_drained_ = false;
  ReplyConsistency consistency_;
};

}  // namespace keyheat
