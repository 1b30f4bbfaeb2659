// Lets a reader prove that it has the key secret. A challenge is good for one answer, so none can be
// replayed.
#pragma once

#include <openssl/crypto.h>

#include <algorithm>
#include <deque>
#include <mutex>

#include "core/crypto.h"
#include "core/name_policy.h"
#include "core/time.h"

namespace keyheat {

class Challenges {
 public:
  static constexpr size_t kMaxOpen = 1024;
  static constexpr Nanos kLife = 30 * kSecond;

  explicit Challenges(const NamePolicy& names) : names_(names) {}

  std::string issue() {
    const std::scoped_lock lock(mutex_);
    if (open_.size() == kMaxOpen) open_.pop_front();
    return open_.emplace_back(Open{random_text(), monotonic_now()}).challenge;
  }

  // Takes CHALLENGE:PROOF.
  bool accepts(std::string_view answer) {
    const std::string_view challenge = answer.substr(0, answer.find(':'));
    const std::scoped_lock lock(mutex_);
    const auto found = std::ranges::find(open_, challenge, &Open::challenge);
    if (found == open_.end()) return false;
    const bool is_fresh = monotonic_now() - found->issued_at < kLife;
    open_.erase(found);
    const std::string right = names_.answer_to(challenge);
    return is_fresh && answer.size() == right.size() &&
           CRYPTO_memcmp(answer.data(), right.data(), right.size()) == 0;
  }

 private:
  struct Open {
    std::string challenge;
    Nanos issued_at;
  };

  const NamePolicy& names_;
  std::mutex mutex_;
  std::deque<Open> open_;
};

}  // namespace keyheat
