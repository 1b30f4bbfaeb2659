// One rendering of a response for all who ask together, so that memory does not grow with the readers.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <mutex>

#include "core/time.h"

namespace keyheat {

struct Body {
  std::shared_ptr<const std::string> text;
  std::string tag;  // Its ETag.
};

class SharedBody {
 public:
  // A body that is `polled` is kept for long enough that rendering takes about 1% of a core. Any other is
  // fresh, unless it was made in the last two seconds and is still being sent to someone.
  explicit SharedBody(bool is_polled) : is_polled_(is_polled) {}

  template <typename Render>
  Body get(Render render) {
    const Nanos asked_at = monotonic_now();
    const std::scoped_lock lock(mutex_);
    const Nanos life = is_polled_ ? std::clamp(100 * cost_, kSecond / 2, 10 * kSecond)
                                  : (body_.text.use_count() > 1 ? 2 * kSecond : 0);
    if (body_.text && asked_at < made_at_ + life) return body_;
    body_ = {};
    const Nanos before = read_clock(CLOCK_THREAD_CPUTIME_ID);
    body_ = {std::make_shared<const std::string>(render()), fmt::format("\"{}\"", unix_now())};
    cost_ = read_clock(CLOCK_THREAD_CPUTIME_ID) - before;
    made_at_ = monotonic_now();
    return body_;
  }

 private:
  const bool is_polled_;
  std::mutex mutex_;
  Body body_;
  Nanos made_at_ = 0;
  Nanos cost_ = 0;
};

}  // namespace keyheat
